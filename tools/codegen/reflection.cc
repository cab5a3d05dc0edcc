#include "tools/codegen/reflection.h"

#include <map>
#include <tuple>
#include <vector>

#include "flatbuffers/reflection_generated.h"

namespace gearbox::codegen {
namespace {

using flatbuffers::Offset;

// Equal names and equal types are written once.
class SchemaWriter {
 public:
  Offset<reflection::Object> Copy(const reflection::Object& table) {
    std::vector<Offset<reflection::Field>> fields;
    for (const reflection::Field* field : *table.fields()) {
      const auto name = builder_.CreateSharedString(field->name());
      const auto type = Copy(*field->type());
      fields.push_back(reflection::CreateField(builder_, name, type, field->id(), field->offset(),
                                               field->default_integer(), field->default_real()));
    }
    const auto name = builder_.CreateSharedString(table.name());
    return reflection::CreateObject(builder_, name, builder_.CreateVector(fields));
  }

  Offset<reflection::Enum> Copy(const reflection::Enum& type) {
    std::vector<Offset<reflection::EnumVal>> values;
    for (const reflection::EnumVal* value : *type.values()) {
      const auto name = builder_.CreateSharedString(value->name());
      values.push_back(reflection::CreateEnumVal(builder_, name, value->value()));
    }
    const auto name = builder_.CreateSharedString(type.name());
    const auto list = builder_.CreateVector(values);
    return reflection::CreateEnum(builder_, name, list, false, Copy(*type.underlying_type()));
  }

  std::string Finish(const std::vector<Offset<reflection::Object>>& tables,
                     const std::vector<Offset<reflection::Enum>>& enums,
                     Offset<reflection::Object> root, const flatbuffers::String* identifier) {
    const auto table_list = builder_.CreateVector(tables);
    const auto enum_list = builder_.CreateVector(enums);
    const auto text = builder_.CreateString(identifier);
    reflection::FinishSchemaBuffer(
        builder_, reflection::CreateSchema(builder_, table_list, enum_list, text, 0, root));
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }

 private:
  Offset<reflection::Type> Copy(const reflection::Type& type) {
    Offset<reflection::Type>& copy = types_[{type.base_type(), type.element(), type.index()}];
    if (copy.IsNull()) {
      copy = reflection::CreateType(builder_, type.base_type(), type.element(), type.index());
    }
    return copy;
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::map<std::tuple<int, int, int>, Offset<reflection::Type>> types_;
};

}  // namespace

std::string TablesOf(const std::string& schema) {
  const reflection::Schema& whole = *reflection::GetSchema(schema.data());
  SchemaWriter writer;
  std::vector<Offset<reflection::Object>> tables;
  Offset<reflection::Object> root;
  for (const reflection::Object* table : *whole.objects()) {
    tables.push_back(writer.Copy(*table));
    if (table == whole.root_table()) root = tables.back();
  }
  return writer.Finish(tables, {}, root, whole.file_ident());
}

std::string EnumsOf(const std::string& schema) {
  SchemaWriter writer;
  std::vector<Offset<reflection::Enum>> enums;
  for (const reflection::Enum* type : *reflection::GetSchema(schema.data())->enums()) {
    enums.push_back(writer.Copy(*type));
  }
  return writer.Finish({}, enums, {}, nullptr);
}

}  // namespace gearbox::codegen
