#include "configuration/encoding/tables.h"

#include <cstring>

#include "absl/strings/match.h"
#include "schema/configuration_enums.h"
#include "schema/configuration_reflection.h"

namespace gearbox::encoding {
namespace {

constexpr flatbuffers::voffset_t kIncompleteSlot = 127;

const reflection::Schema& Schema() { return *reflection::GetSchema(kConfigurationReflection); }

const uint8_t* Follow(const uint8_t* offset) {
  return offset + flatbuffers::ReadScalar<flatbuffers::uoffset_t>(offset);
}

// Calls `visit` with a zero of the type that stores scalars of that kind. FlatBuffers has functions
// for this, but in its compiled library, which does not build with musl and is not linked.
template <typename Visit>
auto WithScalarType(reflection::BaseType kind, Visit visit) {
  switch (kind) {
    case reflection::Byte:
      return visit(int8_t{});
    case reflection::Short:
      return visit(int16_t{});
    case reflection::UShort:
      return visit(uint16_t{});
    case reflection::Int:
      return visit(int32_t{});
    case reflection::UInt:
      return visit(uint32_t{});
    case reflection::Long:
      return visit(int64_t{});
    case reflection::ULong:
      return visit(uint64_t{});
    case reflection::Float:
      return visit(float{});
    case reflection::Double:
      return visit(double{});
    default:
      return visit(uint8_t{});
  }
}

template <typename T>
T ReadAs(reflection::BaseType kind, const uint8_t* address) {
  return WithScalarType(kind, [&](auto stored) {
    std::memcpy(&stored, address, sizeof(stored));
    return static_cast<T>(stored);
  });
}

template <typename T>
void AppendAs(reflection::BaseType kind, T value, std::string& bytes) {
  WithScalarType(kind, [&](auto stored) {
    stored = static_cast<decltype(stored)>(value);
    bytes.append(reinterpret_cast<const char*>(&stored), sizeof(stored));
  });
}

}  // namespace

const TableType* FindTableType(absl::string_view name) {
  for (const TableType* type : *Schema().objects()) {
    if (NameOf(*type) == name) return type;
  }
  return nullptr;
}

absl::string_view NameOf(const TableType& type) {
  const absl::string_view name = TextOf(*type.name());
  return name.substr(name.rfind('.') + 1);
}

bool IsPolicyTable(const TableType& type) {
  return absl::StartsWith(TextOf(*type.name()), "gearbox.");
}

reflection::BaseType Field::kind() const {
  return is_list() ? definition_->type()->element() : definition_->type()->base_type();
}

const TableType* Field::table_type() const {
  if (kind() != reflection::Obj) return nullptr;
  return Schema().objects()->Get(definition_->type()->index());
}

const reflection::Enum* Field::enum_type() const {
  const int index = definition_->type()->index();
  if (!flatbuffers::IsInteger(kind()) || index < 0) return nullptr;
  return reflection::GetSchema(kConfigurationEnums)->enums()->Get(index);
}

std::vector<Field> FieldsOf(const TableType& type) {
  if (type.fields()->size() == 0) return {};
  std::vector<Field> fields(type.fields()->size(), Field(*type.fields()->Get(0)));
  for (const reflection::Field* field : *type.fields()) fields[field->id()] = Field(*field);
  return fields;
}

std::string JoinPath(absl::string_view path, absl::string_view name) {
  std::string joined(path);
  if (!path.empty()) joined += '.';
  return joined.append(name.data(), name.size());
}

Values::Values(const flatbuffers::Table& table, Field field)
    : kind_(field.kind()), data_(table.GetAddressOf(field.definition().offset())) {
  if (data_ == nullptr) return;
  size_ = 1;
  if (field.is_list()) {
    const auto* list = reinterpret_cast<const flatbuffers::VectorOfAny*>(Follow(data_));
    data_ = list->Data();
    size_ = list->size();
  }
}

int64_t Values::Integer(size_t i) const { return ReadAs<int64_t>(kind_, Address(i)); }

double Values::Real(size_t i) const { return ReadAs<double>(kind_, Address(i)); }

absl::string_view Values::Text(size_t i) const {
  return TextOf(*reinterpret_cast<const flatbuffers::String*>(Follow(Address(i))));
}

const flatbuffers::Table& Values::Table(size_t i) const {
  return *reinterpret_cast<const flatbuffers::Table*>(Follow(Address(i)));
}

TableWriter::Entry& TableWriter::EntryFor(Field field) {
  return entries_.try_emplace(field.definition().offset(), Entry{field, {}, {}}).first->second;
}

void TableWriter::AddInteger(Field field, int64_t value) {
  AppendAs(field.kind(), value, EntryFor(field).scalars);
}

void TableWriter::AddReal(Field field, double value) {
  AppendAs(field.kind(), value, EntryFor(field).scalars);
}

void TableWriter::AddText(Field field, absl::string_view text) {
  if (field.is_bytes()) {
    EntryFor(field).scalars = std::string(text);
  } else {
    EntryFor(field).offsets.push_back(builder_.CreateString(text.data(), text.size()).Union());
  }
}

TableWriter::Offset TableWriter::WriteList(const Entry& entry) {
  if (!flatbuffers::IsScalar(entry.field.kind())) {
    return builder_.CreateVector(entry.offsets).Union();
  }
  const size_t size = entry.field.value_size();
  builder_.StartVector(entry.scalars.size() / size, size, size);
  builder_.PushBytes(reinterpret_cast<const uint8_t*>(entry.scalars.data()), entry.scalars.size());
  return builder_.EndVector(entry.scalars.size() / size);
}

TableWriter::Offset TableWriter::Finish() {
  for (auto& [slot, entry] : entries_) {
    if (entry.field.is_list()) entry.offsets = {WriteList(entry)};
  }
  const flatbuffers::uoffset_t start = builder_.StartTable();
  for (const auto& [slot, entry] : entries_) {
    if (!entry.offsets.empty()) {
      builder_.AddOffset(slot, entry.offsets.front());
      continue;
    }
    builder_.Align(entry.scalars.size());
    builder_.PushBytes(reinterpret_cast<const uint8_t*>(entry.scalars.data()),
                       entry.scalars.size());
    builder_.TrackField(slot, builder_.GetSize());
  }
  if (incomplete_)
    builder_.AddElement<uint8_t>(flatbuffers::FieldIndexToOffset(kIncompleteSlot), 1);
  return builder_.EndTable(start);
}

std::string FinishBuffer(flatbuffers::FlatBufferBuilder& builder, TableWriter::Offset root,
                         const TableType& type) {
  builder.Finish(root, &type == Schema().root_table() ? Schema().file_ident()->c_str() : nullptr);
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

bool HasPolicyIdentifier(absl::string_view buffer) {
  return buffer.size() >= 8 && buffer.substr(4, 4) == TextOf(*Schema().file_ident());
}

bool HasUnknownFields(const flatbuffers::Table& table, const TableType& type) {
  const size_t end = flatbuffers::ReadScalar<flatbuffers::voffset_t>(table.GetVTable());
  for (size_t entry = flatbuffers::FieldIndexToOffset(type.fields()->size()); entry < end;
       entry += sizeof(flatbuffers::voffset_t)) {
    if (table.CheckField(entry)) return true;
  }
  return false;
}

}  // namespace gearbox::encoding
