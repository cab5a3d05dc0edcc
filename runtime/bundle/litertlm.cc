// The file begins with "LITERTLM", three 32-bit parts of a version, four bytes of padding, and the
// 64-bit offset at which the header ends. The header, a flatbuffer, follows and lists the sections.

#include "runtime/bundle/litertlm.h"

#include <algorithm>
#include <string>

#include "base/status_macros.h"
#include "base/unaligned.h"
#include "schema/litertlm_generated.h"

namespace gearbox::bundle {
namespace {

constexpr std::string_view kMagic = "LITERTLM";
constexpr uint32_t kMajorVersion = 1;
constexpr size_t kHeaderEndOffset = 24;
constexpr size_t kHeaderOffset = 32;
constexpr size_t kMaxHeaderBytes = 16 << 20;

absl::Status CutShort() { return Invalid("the .litertlm file is cut short inside its header"); }

// Which of the file's models the section is, or belongs to. Long values are cut, and then refused.
std::string ModelTypeOf(const litertlm::Section& section) {
  if (section.items() == nullptr) return "";
  for (const litertlm::KeyValuePair* item : *section.items()) {
    const litertlm::StringValue* text = item->value_as_StringValue();
    if (text != nullptr && flatbuffers::GetStringView(item->key()) == "model_type") {
      return std::string(flatbuffers::GetStringView(text->value()).substr(0, kMaxNameBytes + 1));
    }
  }
  return "";
}

std::string KindOf(litertlm::SectionType type, size_t index) {
  switch (type) {
    case litertlm::SectionType_TFLiteModel:
      return "model";
    case litertlm::SectionType_TFLiteWeights:
      return "weights";
    case litertlm::SectionType_SP_Tokenizer:
      return "tokenizer.model";
    case litertlm::SectionType_HF_Tokenizer_Zlib:
      return "tokenizer.json";
    case litertlm::SectionType_LlmMetadataProto:
      return "llm_metadata.pb";
    case litertlm::SectionType_EmbeddingMetadataProto:
      return "embedding_metadata.pb";
    case litertlm::SectionType_ExecutorMetadataProto:
      return "executor_metadata.pb";
    case litertlm::SectionType_TtsMetadataProto:
      return "tts_metadata.pb";
    case litertlm::SectionType_AsrMetadataProto:
      return "asr_metadata.pb";
    default:
      return absl::StrCat("section_", index);
  }
}

std::string NameOf(const litertlm::Section& section, size_t index) {
  std::string model = ModelTypeOf(section);
  if (model.empty()) return KindOf(section.data_type(), index);
  if (section.data_type() == litertlm::SectionType_TFLiteModel) return model;
  return absl::StrCat(model, ".", KindOf(section.data_type(), index));
}

absl::Status Locate(const litertlm::Section& section, PackedFile& file) {
  std::string_view& bytes = file.data.bytes;
  const uint64_t begin = section.begin_offset();
  const uint64_t end = section.end_offset();
  if (begin > end || end > bytes.size()) {
    return Invalid("bytes ", begin, " to ", end, " lie outside the file of ", bytes.size(),
                   " bytes, which may be cut short");
  }
  file.size = end - begin;
  bytes = bytes.substr(static_cast<size_t>(begin), static_cast<size_t>(file.size));
  file.is_model = section.data_type() == litertlm::SectionType_TFLiteModel;
  if (section.data_type() == litertlm::SectionType_HF_Tokenizer_Zlib) {
    if (bytes.size() < sizeof(uint64_t)) return Invalid("it is too short to state its size");
    file.compression = PackedFile::Compression::kZlib;
    file.size = LoadElement<uint64_t>(&bytes.front(), 0);
    bytes.remove_prefix(sizeof(uint64_t));
  }
  return absl::OkStatus();
}

}  // namespace

bool StartsLikeLitertlm(std::string_view head) { return head.substr(0, kMagic.size()) == kMagic; }

absl::StatusOr<std::vector<PackedFile>> ListLitertlm(const HeldBytes& bundle) {
  const std::string_view bytes = bundle.bytes;
  if (bytes.size() < kHeaderOffset) return CutShort();
  const auto version = LoadElement<uint32_t>(bytes.data() + kMagic.size(), 0);
  if (version != kMajorVersion) {
    return Unsupported("the .litertlm file has major version ", version, ", not ", kMajorVersion);
  }
  const auto header_end = LoadElement<uint64_t>(bytes.data() + kHeaderEndOffset, 0);
  if (header_end < kHeaderOffset || header_end > bytes.size()) return CutShort();
  const size_t size = static_cast<size_t>(header_end) - kHeaderOffset;
  if (size > kMaxHeaderBytes) {
    return OverLimit("the .litertlm file's header is over the limit of ", kMaxHeaderBytes,
                     " bytes");
  }
  // The file itself may lie at any address.
  const std::vector<uint8_t> aligned(bytes.begin() + kHeaderOffset,
                                     bytes.begin() + kHeaderOffset + size);
  flatbuffers::Verifier verifier(aligned.data(), size);
  if (!litertlm::VerifyHeaderBuffer(verifier)) {
    return Invalid("the .litertlm file's header is damaged: it fails FlatBuffers' verification");
  }
  std::vector<PackedFile> files;
  const litertlm::Sections* sections = litertlm::GetHeader(aligned.data())->section_metadata();
  if (sections == nullptr || sections->objects() == nullptr) return files;
  if (sections->objects()->size() > kMaxFiles) {
    return OverLimit("it is over the limit of ", kMaxFiles, " files");
  }
  for (const litertlm::Section* section : *sections->objects()) {
    PackedFile& file = files.emplace_back(PackedFile{NameOf(*section, files.size()), bundle});
    GEARBOX_RETURN_IF_ERROR(At(file.name, Locate(*section, file)));
  }
  return files;
}

}  // namespace gearbox::bundle
