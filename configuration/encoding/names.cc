#include "configuration/encoding/names.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "configuration/encoding/reading.h"
#include "configuration/encoding/spelling.h"

namespace gearbox::encoding {
namespace {

// The paths of the shallowest tables under `root` that have a field of this name.
std::vector<std::string> TablesWithField(const TableType& root, absl::string_view name) {
  std::vector<std::pair<std::string, const TableType*>> level = {{"", &root}};
  std::vector<std::string> tables;
  while (tables.empty() && !level.empty()) {
    for (const auto& [path, type] : std::exchange(level, {})) {
      if (FindField(*type, name)) tables.push_back(path.empty() ? "the top level" : path);
      for (const Field field : FieldsOf(*type)) {
        if (field.table_type() == nullptr) continue;
        level.emplace_back(JoinPath(path, field.name()), field.table_type());
      }
    }
  }
  return tables;
}

}  // namespace

std::optional<Field> FindField(const TableType& type, absl::string_view name) {
  const std::string wanted = Folded(name);
  for (const reflection::Field* field : *type.fields()) {
    if (Folded(TextOf(*field->name())) == wanted) return Field(*field);
  }
  return std::nullopt;
}

const reflection::EnumVal* FindEnumValue(const reflection::Enum& type, absl::string_view name) {
  const std::string wanted = Folded(name);
  for (const reflection::EnumVal* value : *type.values()) {
    if (Folded(TextOf(*value->name())) == wanted) return value;
  }
  return nullptr;
}

SettingsType TypeWithFields(const std::vector<absl::string_view>& names) {
  // Past a few, the names are wrong whatever the type.
  for (size_t i = 0; i < std::min<size_t>(names.size(), 32); ++i) {
    for (const SettingsType type : kSettingsTypes) {
      if (FindField(TableTypeOf(type), names[i])) return type;
    }
  }
  return SettingsType::kTFLiteSettings;
}

std::string ExplainUnknownField(const TableType& root, const TableType& type,
                                absl::string_view name) {
  const std::string start = absl::StrCat(NameOf(type), " has no field ", Quoted(name), "; ");
  std::vector<absl::string_view> names;
  for (const Field field : FieldsOf(type)) names.push_back(field.name());
  if (FindField(type, name)) return start + Suggest(name, names);
  if (const std::vector<std::string> tables = TablesWithField(root, name); !tables.empty()) {
    return absl::StrCat(start, "it belongs in ", absl::StrJoin(tables, " or "));
  }
  for (const SettingsType other : kSettingsTypes) {
    if (&type == &root && FindField(TableTypeOf(other), name)) {
      return absl::StrCat(start, "it is a field of ", SettingsTypeName(other));
    }
  }
  // A misspelt tflite_settings may be all that showed the file to be a ComputeSettings.
  if (&type == &root && EditDistance(Folded(name), "tflitesettings") <= 2) {
    return start + "did you mean \"tflite_settings\"?";
  }
  return start + Suggest(name, names);
}

std::string ExplainUnknownEnumValue(const reflection::Enum& type, absl::string_view name) {
  std::vector<absl::string_view> names;
  for (const reflection::EnumVal* value : *type.values()) {
    names.push_back(TextOf(*value->name()));
  }
  return absl::StrCat("unknown value ", Quoted(name), "; ", Suggest(name, names));
}

}  // namespace gearbox::encoding
