#include "configuration/encoding/verifier.h"

#include <set>

#include "base/status_macros.h"
#include "configuration/limits.h"

namespace gearbox::encoding {
namespace {

using flatbuffers::ReadScalar;
using flatbuffers::uoffset_t;
using flatbuffers::voffset_t;

// Parts may be shared, so a small buffer can stand for a vast one.
constexpr size_t kMaxUnsharedBytes = 4 * kMaxSettingsBytes;

// The root's offset, an empty vtable and an empty table.
constexpr size_t kSmallestBuffer = 12;

class BufferCheck {
 public:
  explicit BufferCheck(absl::string_view bytes)
      : bytes_(bytes.begin(), bytes.end()),
        owners_(bytes.size()),
        verifier_(bytes_.data(), bytes_.size()) {}

  absl::StatusOr<Reading> Run(const TableType& type) {
    GEARBOX_ASSIGN_OR_RETURN(const size_t root, Follow(0));
    if (NameOf(type) == "Policy") {
      GEARBOX_RETURN_IF_ERROR(
          Claim(sizeof(uoffset_t), flatbuffers::kFileIdentifierLength, Part::kValue));
    }
    GEARBOX_RETURN_IF_ERROR(CheckTable(root, type));
    Reading reading{{bytes_.begin(), bytes_.end()}, {unknown_.begin(), unknown_.end()}};
    for (size_t i = 0; i < bytes_.size(); ++i) {
      if (owners_[i] == 0 && bytes_[i] != 0) reading.has_unread_data = true;
    }
    return reading;
  }

 private:
  enum class Part : uint8_t { kValue = 1, kTable, kVtable, kString, kList };

  std::string Path() const {
    std::string path;
    for (const absl::string_view name : path_) path = JoinPath(path, name);
    return path.empty() ? "the root" : path;
  }

  absl::Status Damaged(const char* cause) const { return Invalid(Path(), " ", cause); }

  // Records that a part of the buffer lies here. Only the very same part may be met again.
  absl::Status Claim(size_t start, size_t size, Part part) {
    if (!verifier_.Verify(start, size)) return Damaged("runs past the end");
    claimed_ += size;
    if (claimed_ > kMaxUnsharedBytes) {
      return OverLimit("its shared parts add up to more than ", kMaxUnsharedBytes, " bytes");
    }
    const auto owner = static_cast<uint32_t>((start * 8) + static_cast<size_t>(part));
    for (size_t i = start; i < start + size; ++i) {
      if (owners_[i] != 0 && owners_[i] != owner) return Damaged("overlaps other data");
      owners_[i] = owner;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<size_t> Follow(size_t position) {
    const size_t offset = verifier_.VerifyOffset<uoffset_t>(position);
    if (offset == 0) return Damaged("has a bad offset");
    GEARBOX_RETURN_IF_ERROR(Claim(position, sizeof(uoffset_t), Part::kValue));
    return position + offset;
  }

  absl::Status CheckTable(size_t position, const TableType& type) {
    if (!verifier_.VerifyTableStart(&bytes_[position])) return Damaged("is not a table");
    const auto& table = reinterpret_cast<const flatbuffers::Table&>(bytes_[position]);
    const size_t vtable_size = ReadScalar<voffset_t>(table.GetVTable());
    if (vtable_size < flatbuffers::FieldIndexToOffset(0)) return Damaged("is not a table");
    GEARBOX_RETURN_IF_ERROR(Claim(position, sizeof(uoffset_t), Part::kTable));
    GEARBOX_RETURN_IF_ERROR(Claim(table.GetVTable() - bytes_.data(), vtable_size, Part::kVtable));

    const std::vector<Field> fields = FieldsOf(type);
    for (voffset_t slot = 0; flatbuffers::FieldIndexToOffset(slot) < vtable_size; ++slot) {
      const size_t offset = table.GetOptionalFieldOffset(flatbuffers::FieldIndexToOffset(slot));
      if (offset == 0) continue;
      if (slot >= fields.size()) {
        if (position + offset >= bytes_.size()) return Damaged("runs past the end");
        NoteUnknown(slot);
        continue;
      }
      path_.push_back(fields[slot].name());
      GEARBOX_RETURN_IF_ERROR(fields[slot].is_list() ? CheckList(position + offset, fields[slot])
                                                     : CheckValue(position + offset, fields[slot]));
      path_.pop_back();
    }
    verifier_.EndTable();
    return absl::OkStatus();
  }

  absl::Status CheckList(size_t position, Field field) {
    GEARBOX_ASSIGN_OR_RETURN(const size_t start, Follow(position));
    const size_t size = field.value_size();
    size_t end = 0;
    if (!verifier_.VerifyVectorOrString<uoffset_t>(&bytes_[start], size, &end)) {
      return Damaged("is not a list");
    }
    GEARBOX_RETURN_IF_ERROR(Claim(start, sizeof(uoffset_t), Part::kList));
    for (size_t element = start + sizeof(uoffset_t); element < end; element += size) {
      GEARBOX_RETURN_IF_ERROR(CheckValue(element, field));
    }
    return absl::OkStatus();
  }

  absl::Status CheckValue(size_t position, Field field) {
    if (flatbuffers::IsScalar(field.kind())) {
      if (position % field.value_size() != 0) return Damaged("is misaligned");
      return Claim(position, field.value_size(), Part::kValue);
    }
    GEARBOX_ASSIGN_OR_RETURN(const size_t start, Follow(position));
    if (field.table_type() != nullptr) return CheckTable(start, *field.table_type());
    const auto* text = reinterpret_cast<const flatbuffers::String*>(&bytes_[start]);
    if (!verifier_.VerifyString(text)) return Damaged("is not a string");
    return Claim(start, sizeof(uoffset_t) + text->size() + 1, Part::kString);
  }

  void NoteUnknown(int slot) {
    if (unknown_.size() < kMaxListedUnknownFields) {
      unknown_.insert(absl::StrCat("slot ", slot, " of ", Path()));
    }
  }

  std::vector<uint8_t> bytes_;  // A copy, since the caller's may not be aligned.
  std::vector<uint32_t> owners_;
  flatbuffers::Verifier verifier_;
  std::vector<absl::string_view> path_;
  std::set<std::string> unknown_;
  size_t claimed_ = 0;
};

}  // namespace

absl::StatusOr<Reading> ReadFlatBuffer(absl::string_view bytes, const TableType& type) {
  if (bytes.size() < kSmallestBuffer) {
    return Invalid(bytes.size(), " bytes are too few for a flatbuffer");
  }
  if (flatbuffers::BufferHasIdentifier(bytes.data(), "TFL3")) {
    return Invalid("this is a .tflite model, not settings");
  }
  if (NameOf(type) == "Policy" && !HasPolicyIdentifier(bytes)) {
    return Invalid("not a Policy flatbuffer: it lacks the file identifier GBXP");
  }
  absl::StatusOr<Reading> reading = BufferCheck(bytes).Run(type);
  return reading.ok()
             ? reading
             : At(absl::StrCat("not a valid ", NameOf(type), " flatbuffer"), reading.status());
}

}  // namespace gearbox::encoding
