#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/error_reporter.h"

namespace gearbox {
struct ModelSource;
}  // namespace gearbox

namespace tflite {
inline namespace gearbox_abi {

struct Model;  // Defined in schema/model_generated.h.

// An app's own check of a model's bytes, which follows Gearbox's.
class TfLiteVerifier {
 public:
  virtual ~TfLiteVerifier() = default;
  // False refuses the model, and should tell `reporter` why.
  virtual bool Verify(const char* data, int length, ErrorReporter* reporter) = 0;
};

// A verified .tflite file. It never changes, so any number of interpreters on any threads may share
// one; it must outlive them.
//
// Each Build function returns null after reporting why, and `reporter` also becomes the default for
// interpreters built from the model. If runtime/bundle/bundle.h is linked, each also takes a bundle
// that holds one model.
class FlatBufferModel {
 public:
  // The model stays as it was opened, even if the file is overwritten or truncated. Only this
  // function finds weights that are in other files.
  static std::unique_ptr<FlatBufferModel> BuildFromFile(const char* path,
                                                        ErrorReporter* reporter = nullptr);

  // Borrows the buffer, which must not change. It is copied only if it is not aligned to 4 bytes.
  static std::unique_ptr<FlatBufferModel> BuildFromBuffer(const char* buffer, size_t size,
                                                          ErrorReporter* reporter = nullptr);

  // Likewise for an open file, or a part such as an asset inside an APK. The descriptor stays the
  // caller's, and may be closed at once.
  static std::unique_ptr<FlatBufferModel> BuildFromFileDescriptor(
      int descriptor, ErrorReporter* reporter = nullptr);
  static std::unique_ptr<FlatBufferModel> BuildFromFileDescriptor(
      int descriptor, size_t offset, size_t length, ErrorReporter* reporter = nullptr);

  // The same, since every model is verified, and with the app's own check too if there is one.
  static std::unique_ptr<FlatBufferModel> VerifyAndBuildFromFile(
      const char* path, TfLiteVerifier* verifier = nullptr, ErrorReporter* reporter = nullptr) {
    return IfAccepted(BuildFromFile(path, reporter), verifier);
  }
  static std::unique_ptr<FlatBufferModel> VerifyAndBuildFromBuffer(
      const char* buffer, size_t size, TfLiteVerifier* verifier = nullptr,
      ErrorReporter* reporter = nullptr) {
    return IfAccepted(BuildFromBuffer(buffer, size, reporter), verifier);
  }
  static std::unique_ptr<FlatBufferModel> VerifyAndBuildFromFileDescriptor(
      int descriptor, TfLiteVerifier* verifier = nullptr, ErrorReporter* reporter = nullptr) {
    return IfAccepted(BuildFromFileDescriptor(descriptor, reporter), verifier);
  }

  FlatBufferModel(const FlatBufferModel&) = delete;
  FlatBufferModel& operator=(const FlatBufferModel&) = delete;
  ~FlatBufferModel();

  const Model* GetModel() const;
  const Model* operator->() const { return GetModel(); }
  ErrorReporter* error_reporter() const { return reporter_; }
  // Both hold for every model that has been built.
  bool initialized() const { return true; }
  bool CheckModelIdentifier() const { return true; }

  // The whole .tflite file, buffers after the flatbuffer included, and nothing else of a bundle.
  std::string_view bytes() const;

  // The model's metadata entries by name.
  std::map<std::string, std::string> ReadAllMetadata() const;

 private:
  friend struct gearbox::ModelSource;
  struct Storage;

  FlatBufferModel(std::unique_ptr<Storage> storage, ErrorReporter* reporter);
  static std::unique_ptr<FlatBufferModel> IfAccepted(std::unique_ptr<FlatBufferModel> model,
                                                     TfLiteVerifier* verifier);

  std::unique_ptr<Storage> storage_;
  ErrorReporter* reporter_;
};

}  // namespace gearbox_abi
}  // namespace tflite
