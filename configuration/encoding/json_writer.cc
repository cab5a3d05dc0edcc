#include <algorithm>
#include <charconv>
#include <cmath>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "configuration/encoding/json.h"
#include "configuration/encoding/text.h"

namespace gearbox::encoding {
namespace {

void AppendString(absl::string_view text, std::string& out) {
  out += '"';
  while (!text.empty()) {
    const size_t length = Utf8Length(text);
    const auto byte = static_cast<uint8_t>(text.front());
    if (length == 0 || byte < 0x20 || byte == 0x7F) {
      absl::StrAppend(&out, length == 0 ? "\\udc" : "\\u00", absl::Hex(byte, absl::kZeroPad2));
    } else {
      absl::StrAppend(&out, byte == '"' || byte == '\\' ? "\\" : "", text.substr(0, length));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  out += '"';
}

// The shortest digits that read back the same. JSON has no number for the rest, so they are quoted.
std::string RealText(double value, reflection::BaseType kind) {
  if (std::isnan(value)) return "\"nan\"";
  if (std::isinf(value)) return value > 0 ? "\"inf\"" : "\"-inf\"";
  char digits[32];
  return {digits, kind == reflection::Float
                      ? std::to_chars(digits, std::end(digits), static_cast<float>(value)).ptr
                      : std::to_chars(digits, std::end(digits), value).ptr};
}

std::string IntegerText(int64_t value, Field field) {
  if (field.kind() == reflection::Bool) return value != 0 ? "true" : "false";
  if (field.enum_type() != nullptr) {
    if (const reflection::EnumVal* named = field.enum_type()->values()->LookupByKey(value)) {
      return absl::StrCat("\"", TextOf(*named->name()), "\"");
    }
  }
  return absl::StrCat(value);
}

// `margin` is a newline and the indentation of the line on which the value starts.
void AppendTable(const flatbuffers::Table& table, const TableType& type, const std::string& margin,
                 std::string& out);

void AppendValue(const Values& values, size_t i, Field field, const std::string& margin,
                 std::string& out) {
  if (field.table_type() != nullptr) {
    AppendTable(values.Table(i), *field.table_type(), margin, out);
  } else if (field.kind() == reflection::String) {
    AppendString(values.Text(i), out);
  } else if (flatbuffers::IsFloat(field.kind())) {
    out += RealText(values.Real(i), field.kind());
  } else {
    out += IntegerText(values.Integer(i), field);
  }
}

void AppendList(const Values& values, Field field, const std::string& margin, std::string& out) {
  const bool one_a_line = field.table_type() != nullptr && values.size() > 0;
  const std::string inner = margin + "  ";
  out += '[';
  for (size_t i = 0; i < values.size(); ++i) {
    if (i > 0) out += one_a_line ? "," : ", ";
    if (one_a_line) out += inner;
    AppendValue(values, i, field, inner, out);
  }
  absl::StrAppend(&out, one_a_line ? margin : "", "]");
}

void AppendTable(const flatbuffers::Table& table, const TableType& type, const std::string& margin,
                 std::string& out) {
  const std::string inner = margin + "  ";
  bool empty = true;
  out += '{';
  for (const Field field : FieldsOf(type)) {
    const Values values(table, field);
    if (!values.present()) continue;
    absl::StrAppend(&out, empty ? "" : ",", inner, "\"", field.name(), "\": ");
    empty = false;
    if (field.is_list()) {
      AppendList(values, field, inner, out);
    } else {
      AppendValue(values, 0, field, inner, out);
    }
  }
  absl::StrAppend(&out, empty ? "" : margin, "}");
}

}  // namespace

std::string WriteJson(const flatbuffers::Table& table, const TableType& type) {
  std::string out;
  AppendTable(table, type, "\n", out);
  return out + "\n";
}

}  // namespace gearbox::encoding
