#include "runtime/loader/model_file.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "schema/model_generated.h"

namespace gearbox::loader {
namespace {

constexpr uint32_t kSchemaVersion = 3;
constexpr size_t kMaxCopiedItems = size_t{1} << 26;
constexpr flatbuffers::uoffset_t kMaxTables = 1 << 24;
constexpr flatbuffers::uoffset_t kMaxTableDepth = 16;

}  // namespace

bool HasModelIdentifier(std::string_view file) {
  return file.size() >= 8 && tflite::ModelBufferHasIdentifier(file.data());
}

const char* GuessFormat(std::string_view file) {
  if (absl::StartsWith(file, "version https://git-lfs")) return "; it is a Git LFS pointer";
  if (absl::StrContains(file.substr(0, 8), "PK\x03\x04") || absl::StartsWith(file, "LITERTLM")) {
    return "; it is a bundle, which needs the library @gearbox//:bundles";
  }
  if (absl::StartsWith(file, "\x1F\x8B")) return "; it is compressed with gzip";
  if (absl::StartsWith(file, "<")) return "; it looks like a web page";
  return "";
}

absl::Status VerifyModel(std::string_view file) {
  if (file.empty()) return Invalid("it is empty");
  if (!HasModelIdentifier(file)) {
    return Invalid("it is not a .tflite model: the identifier TFL3 is missing", GuessFormat(file));
  }
  // Only data after the flatbuffer can lie beyond the reach of its offsets.
  const size_t size = std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  // A table takes four bytes at least, so only sharing could make more visits than that.
  const auto tables = static_cast<flatbuffers::uoffset_t>(std::min<size_t>(size, kMaxTables));
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(file.data()), size,
                                 kMaxTableDepth, tables);
  if (!tflite::VerifyModelBuffer(verifier)) {
    return Invalid("the model is damaged or cut short: it fails FlatBuffers' verification");
  }
  const uint32_t version = tflite::GetModel(file.data())->version();
  if (version != kSchemaVersion) {
    return Unsupported("the model has schema version ", version, ", not ", kSchemaVersion);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> ModelFile::Buffer(uint32_t index) const {
  const size_t count = SizeOf(model_.buffers());
  if (index == 0 && count == 0) return std::string_view();
  if (index >= count) {
    return Invalid("buffer index ", index, " is out of range: there are ", count, " buffers");
  }
  const tflite::Buffer& buffer = *model_.buffers()->Get(index);
  const absl::Span<const uint8_t> data = Items(buffer.data());
  if (data.empty() && buffer.offset() > 1) return Range(buffer.offset(), buffer.size());
  return std::string_view(reinterpret_cast<const char*>(data.data()), data.size());
}

absl::StatusOr<std::string_view> ModelFile::Range(uint64_t offset, uint64_t size) const {
  if (file_.empty()) {
    return Unsupported("data stored after the flatbuffer needs a FlatBufferModel, not a raw Model");
  }
  if (offset > file_.size() || size > file_.size() - offset) {
    return Invalid(size, " bytes at offset ", offset, " lie outside the file of ", file_.size(),
                   " bytes, which may be cut short");
  }
  return file_.substr(offset, size);
}

absl::StatusOr<std::map<std::string, std::string_view, std::less<>>> ModelFile::Metadata() {
  std::map<std::string, std::string_view, std::less<>> entries;
  for (size_t index = 0; index < SizeOf(model_.metadata()); ++index) {
    const tflite::Metadata& entry = *model_.metadata()->Get(index);
    GEARBOX_RETURN_IF_ERROR(CountCopied(SizeOf(entry.name())));
    const absl::StatusOr<std::string_view> value = Buffer(entry.buffer());
    if (!value.ok())
      return At(absl::StrCat("metadata '", TextOf(entry.name()), "'"), value.status());
    entries[TextOf(entry.name())] = *value;
  }
  return entries;
}

absl::Status ModelFile::CountCopied(size_t items) {
  if (items > kMaxCopiedItems - copied_) {
    return OverLimit("the model's names and lists are over the limit of ", kMaxCopiedItems,
                     " items in all");
  }
  copied_ += items;
  return absl::OkStatus();
}

}  // namespace gearbox::loader
