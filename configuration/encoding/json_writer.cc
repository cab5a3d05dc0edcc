#include <charconv>
#include <cmath>
#include <iterator>

#include "base/json.h"
#include "configuration/encoding/json.h"

namespace gearbox::encoding {
namespace {

// The shortest digits that read back the same. JSON has no number for the rest, so they are quoted.
Json RealJson(double value, reflection::BaseType kind) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  char digits[32];
  char* end = kind == reflection::Float
                  ? std::to_chars(digits, std::end(digits), static_cast<float>(value)).ptr
                  : std::to_chars(digits, std::end(digits), value).ptr;
  return Json::Number({digits, end});
}

Json IntegerJson(int64_t value, Field field) {
  if (field.kind() == reflection::Bool) return value != 0;
  if (field.enum_type() != nullptr) {
    if (const reflection::EnumVal* named = field.enum_type()->values()->LookupByKey(value)) {
      return named->name()->str();
    }
  }
  return value;
}

Json TableJson(const flatbuffers::Table& table, const TableType& type);

Json ValueJson(const Values& values, size_t i, Field field) {
  if (field.table_type() != nullptr) return TableJson(values.Table(i), *field.table_type());
  if (field.kind() == reflection::String) return std::string(values.Text(i));
  if (flatbuffers::IsFloat(field.kind())) return RealJson(values.Real(i), field.kind());
  return IntegerJson(values.Integer(i), field);
}

Json ListJson(const Values& values, Field field) {
  // Lazy, since a list of bytes may have millions.
  return Json::LazyArray([values, field](const Json::Emit& emit) {
    for (size_t i = 0; i < values.size(); ++i) emit(ValueJson(values, i, field));
  });
}

Json TableJson(const flatbuffers::Table& table, const TableType& type) {
  Json object = Json::Object();
  for (const Field field : FieldsOf(type)) {
    const Values values(table, field);
    if (!values.present()) continue;
    object.Set(field.name(),
               field.is_list() ? ListJson(values, field) : ValueJson(values, 0, field));
  }
  return object;
}

}  // namespace

std::string WriteJson(const flatbuffers::Table& table, const TableType& type) {
  return TableJson(table, type).ToString(Json::Style::kEditable);
}

}  // namespace gearbox::encoding
