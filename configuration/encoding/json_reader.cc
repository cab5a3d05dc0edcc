#include <cmath>
#include <limits>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "configuration/encoding/json.h"
#include "configuration/encoding/json_syntax.h"
#include "configuration/encoding/names.h"
#include "configuration/encoding/text.h"
#include "configuration/limits.h"

namespace gearbox::encoding {
namespace {

using Kind = JsonNode::Kind;

absl::Status Expected(absl::string_view what, const JsonNode& node) {
  if (node.kind == Kind::kObject) return Invalid("expected ", what, ", found an object");
  if (node.kind == Kind::kList) return Invalid("expected ", what, ", found a list");
  return Invalid("expected ", what, ", found ", Quoted(node.text));
}

bool IsNull(const JsonNode& node) { return node.kind == Kind::kWord && node.text == "null"; }

// Decimal, hexadecimal, or decimal ending in ".0", as some programs write every number.
std::optional<int64_t> ParseInteger(absl::string_view text) {
  int64_t value = 0;
  if (absl::StrContainsIgnoreCase(text, "0x")) {
    const bool prefixed = absl::StartsWithIgnoreCase(absl::StripPrefix(text, "-"), "0x");
    return prefixed && absl::SimpleHexAtoi(text, &value) ? std::optional(value) : std::nullopt;
  }
  return absl::SimpleAtoi(absl::StripSuffix(text, ".0"), &value) ? std::optional(value)
                                                                 : std::nullopt;
}

absl::StatusOr<int64_t> ReadInteger(const JsonNode& node, Field field) {
  const reflection::BaseType kind = field.kind();
  const bool is_unsigned =
      kind == reflection::UByte || kind == reflection::UShort || kind == reflection::UInt;
  const size_t value_bits = (8 * field.value_size()) - (is_unsigned ? 0 : 1);
  const int64_t high = std::numeric_limits<int64_t>::max() >> (63 - value_bits);
  const int64_t low = is_unsigned ? 0 : -high - 1;
  const std::optional<int64_t> value = ParseInteger(node.text);
  if (value && *value >= low && *value <= high) return *value;
  return Expected(absl::StrCat("a whole number from ", low, " to ", high), node);
}

absl::StatusOr<int64_t> ReadBool(const JsonNode& node) {
  if (absl::EqualsIgnoreCase(node.text, "true") || node.text == "1") return 1;
  if (absl::EqualsIgnoreCase(node.text, "false") || node.text == "0") return 0;
  return Expected("true or false", node);
}

absl::StatusOr<int64_t> ReadEnumValue(const JsonNode& node, Field field) {
  if (node.kind == Kind::kObject || node.kind == Kind::kList) return Expected("a name", node);
  if (ParseInteger(node.text)) return ReadInteger(node, field);
  const absl::string_view name = absl::StripAsciiWhitespace(node.text);
  if (const auto* value = FindEnumValue(*field.enum_type(), name)) return value->value();
  return Invalid(ExplainUnknownEnumValue(*field.enum_type(), name));
}

// A set of bits is a list of names and numbers, or a string of them.
absl::StatusOr<int64_t> ReadFlags(const JsonNode& node, Field field) {
  int64_t bits = 0;
  if (node.kind == Kind::kList) {
    for (const JsonNode& child : node.children) {
      GEARBOX_ASSIGN_OR_RETURN(const int64_t value, ReadEnumValue(child, field));
      bits |= value;
    }
    return bits;
  }
  JsonNode list{Kind::kList};
  for (const auto part : absl::StrSplit(node.text, absl::ByAnyChar(" |"), absl::SkipEmpty())) {
    list.children.push_back({Kind::kString, node.offset, std::string(part)});
  }
  return list.children.empty() ? ReadEnumValue(node, field) : ReadFlags(list, field);
}

// Protobuf cannot mark an enum as a set of bits, so its name has to.
bool IsSetOfBits(Field field) {
  return absl::EndsWith(TextOf(*field.enum_type()->name()), "Flags");
}

absl::StatusOr<int64_t> ReadIntegral(const JsonNode& node, Field field) {
  if (field.kind() == reflection::Bool) return ReadBool(node);
  if (field.enum_type() == nullptr) return ReadInteger(node, field);
  return IsSetOfBits(field) ? ReadFlags(node, field) : ReadEnumValue(node, field);
}

absl::StatusOr<double> ReadReal(const JsonNode& node, Field field) {
  float narrow = 0;
  double value = 0;
  if (!absl::SimpleAtof(node.text, &narrow) || !absl::SimpleAtod(node.text, &value)) {
    return Expected("a number", node);
  }
  if (field.kind() == reflection::Float) value = narrow;
  if (std::isinf(value) && !absl::StrContainsIgnoreCase(node.text, "inf")) {
    return Invalid(Quoted(node.text), " is too large");
  }
  return value;
}

// A condition compares text, but people write "at_least": 28 and "equals": true.
bool IsBareOperand(const JsonNode& node, Field field) {
  const absl::string_view name = field.name();
  return node.kind == Kind::kWord && !IsNull(node) &&
         (name == "at_least" || name == "at_most" || name == "equals" || name == "one_of");
}

// Whether a policy or a rule says that it was written for a newer format.
bool DeclaresNewerFormat(const JsonNode& node, const TableType& type) {
  if (!IsPolicyTable(type)) return false;
  for (size_t i = 0; i < node.children.size(); i += 2) {
    const std::optional<Field> field = FindField(type, node.children[i].text);
    if (field && (field->name() == "policy_version" || field->name() == "min_reader_version") &&
        ParseInteger(node.children[i + 1].text) > kPolicyReaderVersion) {
      return true;
    }
  }
  return false;
}

// A name that a newer schema may have added to the field's enum.
bool IsUnknownName(const JsonNode& node, Field field) {
  return field.enum_type() != nullptr && node.kind != Kind::kObject &&
         !ReadIntegral(node, field).ok();
}

absl::Status ReadScalar(const JsonNode& node, Field field, TableWriter& writer) {
  if (field.kind() == reflection::String) {
    if (node.kind != Kind::kString && !IsBareOperand(node, field)) {
      return Expected("a string in quotation marks", node);
    }
    writer.AddText(field, node.text);
  } else if (flatbuffers::IsFloat(field.kind())) {
    GEARBOX_ASSIGN_OR_RETURN(const double value, ReadReal(node, field));
    writer.AddReal(field, value);
  } else {
    GEARBOX_ASSIGN_OR_RETURN(const int64_t value, ReadIntegral(node, field));
    writer.AddInteger(field, value);
  }
  return absl::OkStatus();
}

class JsonReader {
 public:
  JsonReader(absl::string_view text, const TableType& root) : text_(text), root_(root) {}

  absl::StatusOr<Reading> Read() {
    GEARBOX_ASSIGN_OR_RETURN(const JsonNode document, ParseJsonSyntax(text_));
    GEARBOX_ASSIGN_OR_RETURN(const TableWriter::Offset table, ReadTable(document, root_, ""));
    return Reading{FinishBuffer(builder_, table, root_), unknown_};
  }

 private:
  absl::Status Place(const JsonNode& node, absl::string_view path,
                     const absl::Status& error) const {
    if (error.ok()) return error;
    return InvalidAt(text_, node.offset, (path.empty() ? error : At(path, error)).message());
  }

  absl::StatusOr<TableWriter::Offset> ReadTable(const JsonNode& node, const TableType& type,
                                                const std::string& path) {
    if (node.kind != Kind::kObject) return Place(node, path, Expected("an object, { ... }", node));
    TableWriter writer(builder_);
    const bool was_newer = std::exchange(is_newer_, is_newer_ || DeclaresNewerFormat(node, type));
    std::set<absl::string_view> seen;
    for (size_t i = 0; i < node.children.size(); i += 2) {
      const JsonNode& key = node.children[i];
      const JsonNode& value = node.children[i + 1];
      const std::optional<Field> field = FindField(type, key.text);
      if (!field && is_newer_) {
        NoteUnknown(JoinPath(path, Quoted(key.text)));
        if (IsPolicyTable(type)) writer.MarkIncomplete();
        continue;
      }
      if (!field) return Place(key, path, Invalid(ExplainUnknownField(root_, type, key.text)));
      const std::string field_path = JoinPath(path, field->name());
      if (!seen.insert(field->name()).second) {
        return Place(key, field_path, Invalid("given twice; remove one"));
      }
      if (IsNull(value)) continue;
      GEARBOX_RETURN_IF_ERROR(field->is_list() ? ReadList(value, *field, field_path, writer)
                                               : ReadValue(value, *field, field_path, writer));
    }
    is_newer_ = was_newer;
    return writer.Finish();
  }

  absl::Status ReadList(const JsonNode& node, Field field, const std::string& path,
                        TableWriter& writer) {
    // Protobuf's JSON has bytes in base64.
    if (std::string bytes;
        field.is_bytes() && node.kind == Kind::kString && absl::Base64Unescape(node.text, &bytes)) {
      writer.AddText(field, bytes);
      return absl::OkStatus();
    }
    if (node.kind != Kind::kList) return Place(node, path, Expected("a list, [ ... ]", node));
    writer.StartList(field);
    for (size_t i = 0; i < node.children.size(); ++i) {
      GEARBOX_RETURN_IF_ERROR(
          ReadValue(node.children[i], field, absl::StrCat(path, "[", i, "]"), writer));
    }
    return absl::OkStatus();
  }

  absl::Status ReadValue(const JsonNode& node, Field field, const std::string& path,
                         TableWriter& writer) {
    if (is_newer_ && IsUnknownName(node, field)) {
      NoteUnknown(absl::StrCat(Quoted(node.text), " in ", path));
      // No enum has the value -1. A set of bits is better left at its default.
      if (!IsSetOfBits(field)) writer.AddInteger(field, -1);
      return absl::OkStatus();
    }
    if (field.table_type() == nullptr) return Place(node, path, ReadScalar(node, field, writer));
    GEARBOX_ASSIGN_OR_RETURN(const auto table, ReadTable(node, *field.table_type(), path));
    writer.AddTable(field, table);
    return absl::OkStatus();
  }

  void NoteUnknown(std::string place) {
    if (unknown_.size() < kMaxListedUnknownFields) unknown_.push_back(std::move(place));
  }

  absl::string_view text_;
  const TableType& root_;
  flatbuffers::FlatBufferBuilder builder_;
  // Elsewhere an unknown name is a slip, and an error.
  bool is_newer_ = false;
  std::vector<std::string> unknown_;
};

}  // namespace

absl::StatusOr<Reading> ReadJson(absl::string_view text, const TableType& type) {
  return JsonReader(text, type).Read();
}

SettingsType TypeOfJson(absl::string_view text) {
  const JsonNode document = ParseJsonSyntax(text).value_or(JsonNode());
  std::vector<absl::string_view> names;
  for (size_t i = 0; i < document.children.size(); i += 2) {
    names.emplace_back(document.children[i].text);
  }
  return TypeWithFields(names);
}

}  // namespace gearbox::encoding
