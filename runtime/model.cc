#include "runtime/model.h"

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdint>
#include <utility>

#include "base/mapped_file.h"
#include "base/status_macros.h"
#include "flatbuffers/buffer.h"
#include "runtime/loader/external_weights.h"
#include "runtime/loader/model_file.h"
#include "runtime/model_source.h"

struct tflite::FlatBufferModel::Storage {
  gearbox::HeldBytes held;
  const gearbox::MappedFile* file;  // Null for a model in memory.
};

namespace gearbox {
namespace {

using tflite::FlatBufferModel;

std::atomic<const BundleReader*> bundle_reader{nullptr};

// An APK aligns its assets to four bytes, which is enough: FlatBuffers reads wider fields from any
// address, and wider constants are copied one by one.
absl::Status Align(HeldBytes& file) {
  const std::string_view bytes = file.bytes;
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignof(uint32_t) == 0) return absl::OkStatus();
  GEARBOX_ASSIGN_OR_RETURN(HeldBytes copy, AllocateHeldBytes(bytes.size()));
  std::copy(bytes.begin(), bytes.end(), const_cast<char*>(copy.bytes.data()));
  return CheckHeldBytes(std::exchange(file, std::move(copy)));
}

absl::Status Verify(HeldBytes& file) {
  GEARBOX_RETURN_IF_ERROR(Align(file));
  GEARBOX_RETURN_IF_ERROR(loader::VerifyModel(file.bytes));
  const tflite::Model& model = *flatbuffers::GetRoot<tflite::Model>(file.bytes.data());
  return loader::ModelFile(model, file.bytes).Metadata().status();
}

absl::StatusOr<std::unique_ptr<FlatBufferModel>> Open(absl::StatusOr<HeldBytes> file,
                                                      std::string name, bool is_path,
                                                      tflite::ErrorReporter* reporter) {
  if (!file.ok()) return At(name, file.status());
  ModelSource source = {*std::move(file), std::move(name), is_path};
  if (const BundleReader* reader = bundle_reader) {
    GEARBOX_ASSIGN_OR_RETURN(source, reader->only_model_of(std::move(source)));
  }
  return std::move(source).Build(reporter);
}

std::unique_ptr<FlatBufferModel> OpenOrReport(absl::StatusOr<HeldBytes> file, std::string name,
                                              bool is_path, tflite::ErrorReporter* reporter) {
  if (reporter == nullptr) reporter = tflite::DefaultErrorReporter();
  auto model = Open(std::move(file), std::move(name), is_path, reporter);
  if (model.ok()) return *std::move(model);
  reporter->Report("%s", std::string(model.status().message()).c_str());
  reporter->NoteCode(model.status().raw_code());
  return nullptr;
}

}  // namespace

void SetBundleReader(const BundleReader& reader) { bundle_reader = &reader; }

absl::StatusOr<std::unique_ptr<FlatBufferModel>> ModelSource::Build(
    tflite::ErrorReporter* reporter) && {
  GEARBOX_RETURN_IF_ERROR(At(name, Verify(file)));
  if ((is_path || bundled_weights) && loader::LacksExternalWeights(file.bytes)) {
    const BundleReader* reader = bundle_reader;
    if (reader == nullptr) {
      return Unavailable(name,
                         ": its weights are in other files, and the library that reads those "
                         "is not linked: depend on @gearbox//:bundles");
    }
    GEARBOX_RETURN_IF_ERROR(At(name, reader->append_external_weights(*this)));
  }
  auto storage = std::make_unique<FlatBufferModel::Storage>();
  storage->file = MappedFile::Holding(file.bytes.data());
  storage->held = std::move(file);
  return std::unique_ptr<FlatBufferModel>(new FlatBufferModel(std::move(storage), reporter));
}

}  // namespace gearbox

namespace tflite {

using gearbox::MappedFile;

std::unique_ptr<FlatBufferModel> FlatBufferModel::BuildFromFile(const char* path,
                                                                ErrorReporter* reporter) {
  if (path == nullptr) path = "";
  return gearbox::OpenOrReport(Hold(MappedFile::Open(path)), path, /*is_path=*/true, reporter);
}

std::unique_ptr<FlatBufferModel> FlatBufferModel::BuildFromBuffer(const char* buffer, size_t size,
                                                                  ErrorReporter* reporter) {
  const gearbox::HeldBytes borrowed = {{buffer, buffer == nullptr ? 0 : size}};
  return gearbox::OpenOrReport(borrowed, "the model's buffer", /*is_path=*/false, reporter);
}

std::unique_ptr<FlatBufferModel> FlatBufferModel::BuildFromFileDescriptor(int descriptor,
                                                                          ErrorReporter* reporter) {
  return gearbox::OpenOrReport(Hold(MappedFile::Map(descriptor, 0, std::nullopt)),
                               absl::StrCat("file descriptor ", descriptor), /*is_path=*/false,
                               reporter);
}

std::unique_ptr<FlatBufferModel> FlatBufferModel::BuildFromFileDescriptor(int descriptor,
                                                                          size_t offset,
                                                                          size_t length,
                                                                          ErrorReporter* reporter) {
  return gearbox::OpenOrReport(Hold(MappedFile::Map(descriptor, offset, length)),
                               absl::StrCat("file descriptor ", descriptor), /*is_path=*/false,
                               reporter);
}

std::unique_ptr<FlatBufferModel> FlatBufferModel::IfAccepted(std::unique_ptr<FlatBufferModel> model,
                                                             TfLiteVerifier* verifier) {
  if (model == nullptr || verifier == nullptr) return model;
  const std::string_view file = model->bytes();
  if (file.size() > INT_MAX) {
    model->reporter_->Report("a TfLiteVerifier cannot check a model of 2 GiB or more");
    return nullptr;
  }
  const char* const start = &file.front();
  if (!verifier->Verify(start, static_cast<int>(file.size()), model->reporter_)) return nullptr;
  return model;
}

FlatBufferModel::FlatBufferModel(std::unique_ptr<Storage> storage, ErrorReporter* reporter)
    : storage_(std::move(storage)), reporter_(reporter) {}

FlatBufferModel::~FlatBufferModel() = default;

const Model* FlatBufferModel::GetModel() const {
  return flatbuffers::GetRoot<Model>(bytes().data());
}

std::string_view FlatBufferModel::bytes() const {
  // A file that was lost then reads as an empty model, and interpreters give the error.
  if (storage_->file != nullptr) storage_->file->Check().IgnoreError();
  return storage_->held.bytes;
}

std::map<std::string, std::string> FlatBufferModel::ReadAllMetadata() const {
  // Verify has shown that this succeeds.
  const auto entries = *gearbox::loader::ModelFile(*GetModel(), bytes()).Metadata();
  return {entries.begin(), entries.end()};
}

}  // namespace tflite
