#include "runtime/model.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/mapped_file.h"
#include "base/status_macros.h"
#include "flatbuffers/buffer.h"
#include "runtime/loader/model_file.h"

namespace tflite {

using gearbox::MappedFile;

struct FlatBufferModel::Storage {
  explicit Storage(std::string_view borrowed) : bytes(borrowed) {}
  explicit Storage(absl::StatusOr<std::unique_ptr<MappedFile>> mapped) : status(mapped.status()) {
    if (!status.ok()) return;
    file = *std::move(mapped);
    bytes = file->bytes();
  }

  // An APK aligns its assets to four bytes, which is enough: FlatBuffers reads wider fields from
  // any address, and wider constants are copied one by one.
  void Align() {
    if (reinterpret_cast<uintptr_t>(bytes.data()) % alignof(uint32_t) == 0) return;
    copy.resize(bytes.size() / sizeof(uint64_t) + 1);
    char* aligned = reinterpret_cast<char*>(copy.data());
    std::copy(bytes.begin(), bytes.end(), aligned);
    bytes = {aligned, bytes.size()};
    if (file != nullptr) status = file->Check();
    file.reset();
  }

  absl::Status status;
  std::unique_ptr<MappedFile> file;
  std::vector<uint64_t> copy;
  std::string_view bytes;
};

std::unique_ptr<FlatBufferModel> FlatBufferModel::BuildFromFile(const char* path,
                                                                ErrorReporter* reporter) {
  if (path == nullptr) path = "";
  return Verify(std::make_unique<Storage>(MappedFile::Open(path)), path, reporter);
}

std::unique_ptr<FlatBufferModel> FlatBufferModel::BuildFromBuffer(const char* buffer, size_t size,
                                                                  ErrorReporter* reporter) {
  const std::string_view bytes(buffer, buffer == nullptr ? 0 : size);
  return Verify(std::make_unique<Storage>(bytes), "the model's buffer", reporter);
}

std::unique_ptr<FlatBufferModel> FlatBufferModel::BuildFromFileDescriptor(int descriptor,
                                                                          ErrorReporter* reporter) {
  return Verify(std::make_unique<Storage>(MappedFile::Map(descriptor, 0, std::nullopt)),
                absl::StrCat("file descriptor ", descriptor), reporter);
}

std::unique_ptr<FlatBufferModel> FlatBufferModel::BuildFromFileDescriptor(int descriptor,
                                                                          size_t offset,
                                                                          size_t length,
                                                                          ErrorReporter* reporter) {
  return Verify(std::make_unique<Storage>(MappedFile::Map(descriptor, offset, length)),
                absl::StrCat("file descriptor ", descriptor), reporter);
}

std::unique_ptr<FlatBufferModel> FlatBufferModel::Verify(std::unique_ptr<Storage> storage,
                                                         std::string_view source,
                                                         ErrorReporter* reporter) {
  if (reporter == nullptr) reporter = DefaultErrorReporter();
  storage->Align();
  absl::Status status = storage->status;
  if (status.ok()) status = gearbox::loader::VerifyModel(storage->bytes);
  if (status.ok()) {
    const Model& model = *flatbuffers::GetRoot<Model>(storage->bytes.data());
    status = gearbox::loader::ModelFile(model, storage->bytes).Metadata().status();
  }
  if (!status.ok()) {
    reporter->Report("%s", std::string(gearbox::At(std::string(source), status).message()).c_str());
    reporter->NoteCode(status.raw_code());
    return nullptr;
  }
  return std::unique_ptr<FlatBufferModel>(new FlatBufferModel(std::move(storage), reporter));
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
  return storage_->bytes;
}

std::map<std::string, std::string> FlatBufferModel::ReadAllMetadata() const {
  // Verify has shown that this succeeds.
  const auto entries = *gearbox::loader::ModelFile(*GetModel(), bytes()).Metadata();
  return {entries.begin(), entries.end()};
}

}  // namespace tflite
