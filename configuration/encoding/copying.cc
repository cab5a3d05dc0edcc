#include "configuration/encoding/copying.h"

namespace gearbox::encoding {
namespace {

class Copier {
 public:
  Copier(flatbuffers::FlatBufferBuilder& builder, const std::vector<Edit>& edits)
      : builder_(builder), edits_(edits) {}

  // `table` may be null. `path` is empty for the root.
  TableWriter::Offset Copy(const flatbuffers::Table* table, const TableType& type,
                           const std::string& path) {
    TableWriter writer(builder_);
    for (const Field field : FieldsOf(type)) {
      const std::string inner = JoinPath(path, field.name());
      const Edit* own = nullptr;
      bool is_edited_inside = false;
      for (const Edit& edit : edits_) {
        if (edit.table == path && edit.field == field.name()) own = &edit;
        is_edited_inside |= edit.table == inner;
      }
      if (own != nullptr) {
        if (field.table_type() != nullptr) continue;
        const int32_t stored = flatbuffers::EndianScalar(own->value);
        writer.AddStored(field, {reinterpret_cast<const char*>(&stored), field.value_size()});
      } else if (table != nullptr && Values(*table, field).present()) {
        CopyValues(Values(*table, field), field, inner, writer);
      } else if (is_edited_inside) {
        writer.AddTable(field, Copy(nullptr, *field.table_type(), inner));
      }
    }
    return writer.Finish();
  }

 private:
  void CopyValues(const Values& values, Field field, const std::string& path, TableWriter& writer) {
    if (flatbuffers::IsScalar(field.kind())) {
      const char* first = values.Bytes().data();
      return writer.AddStored(field, {first, values.size() * field.value_size()});
    }
    if (field.is_list()) writer.StartList(field);
    for (size_t i = 0; i < values.size(); ++i) {
      if (const TableType* type = field.table_type()) {
        writer.AddTable(field, Copy(&values.Table(i), *type, path));
      } else {
        writer.AddText(field, values.Text(i));
      }
    }
  }

  flatbuffers::FlatBufferBuilder& builder_;
  const std::vector<Edit>& edits_;
};

}  // namespace

std::string CopyOf(const flatbuffers::Table& root, const TableType& type,
                   const std::vector<Edit>& edits) {
  flatbuffers::FlatBufferBuilder builder;
  return FinishBuffer(builder, Copier(builder, edits).Copy(&root, type, ""), type);
}

flatbuffers::uoffset_t CopyInto(flatbuffers::FlatBufferBuilder& builder,
                                const flatbuffers::Table& root, const TableType& type,
                                const std::vector<Edit>& edits) {
  return Copier(builder, edits).Copy(&root, type, "").o;
}

}  // namespace gearbox::encoding
