// Files that hold models and what goes with them: MediaPipe's .task bundles, other zip archives,
// and .litertlm files. docs/bundles.md has the names of their files, and the limits.
//
//   auto bundle = gearbox::Bundle::FromFile("hand_landmarker.task");
//   auto model = bundle->OpenModel("hand_detector.tflite");
//   auto runner = gearbox::Runner::Open(*model, settings);
//
// A bundle with one model needs none of this: whatever opens a model opens such a bundle too.

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/model.h"

namespace gearbox {

// It never changes, so any threads may share one. Copies are cheap.
class Bundle {
 public:
  struct File {
    std::string name;
    uint64_t size;  // Once it is inflated.
    bool is_model;
  };

  // These hold the bytes as FlatBufferModel's Build functions do. Each also takes a .tflite model,
  // whose files are those that its metadata zips onto it.
  static absl::StatusOr<Bundle> FromFile(const std::string& path);
  static absl::StatusOr<Bundle> FromDescriptor(int descriptor, uint64_t offset, uint64_t length);
  // The buffer must outlive the bundle and its models. Those keep `owner` until they are all gone.
  // Errors begin with `name`.
  static absl::StatusOr<Bundle> FromBuffer(std::string_view buffer,
                                           std::shared_ptr<const void> owner = nullptr,
                                           std::string name = "the bundle's buffer");

  const std::vector<File>& files() const;

  // A copy of a file, inflated if it is compressed.
  absl::StatusOr<std::string> Read(std::string_view name) const;

  // Without a name, the only model. It may outlive the bundle. It is used in place if it is not
  // compressed and is aligned to 4 bytes.
  absl::StatusOr<std::shared_ptr<const tflite::FlatBufferModel>> OpenModel(
      std::string_view name = {}) const;

 private:
  struct State;

  explicit Bundle(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// Lets FlatBufferModel, and so Runner, open bundles. Linking this library calls it.
void RegisterBundleReader();

}  // namespace gearbox
