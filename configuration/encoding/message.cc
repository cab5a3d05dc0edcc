#include "configuration/encoding/message.h"

#include <cstdlib>
#include <optional>
#include <set>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/dynamic_message.h"
#include "schema/configuration_descriptors.h"

namespace gearbox::encoding {
namespace {

namespace pb = google::protobuf;
using pb::FieldDescriptor;

// Restates a proto2 message in proto3, whose enums are open, keeping presence and packing.
void ConvertToProto3(pb::DescriptorProto& message) {
  for (pb::DescriptorProto& nested : *message.mutable_nested_type()) ConvertToProto3(nested);
  for (pb::FieldDescriptorProto& field : *message.mutable_field()) {
    field.clear_default_value();
    if (field.type() == pb::FieldDescriptorProto::TYPE_STRING) {
      field.set_type(pb::FieldDescriptorProto::TYPE_BYTES);
    }
    if (field.label() == pb::FieldDescriptorProto::LABEL_REPEATED) {
      field.mutable_options()->set_packed(field.options().packed());
    } else {
      field.set_proto3_optional(true);
      field.set_oneof_index(message.oneof_decl_size());
      message.add_oneof_decl()->set_name("_" + field.name());
    }
  }
}

struct Descriptors {
  Descriptors() {
    pb::FileDescriptorSet files;
    // These come from the build, so no input can make this fail.
    if (!files.ParseFromArray(kConfigurationDescriptors, sizeof kConfigurationDescriptors)) {
      std::abort();
    }
    for (pb::FileDescriptorProto& file : *files.mutable_file()) {
      declared.BuildFile(file);
      file.set_syntax("proto3");
      for (pb::DescriptorProto& message : *file.mutable_message_type()) ConvertToProto3(message);
      open.BuildFile(file);
    }
  }

  static Descriptors& Get() {
    static absl::NoDestructor<Descriptors> descriptors;
    return *descriptors;
  }

  pb::DescriptorPool declared;
  pb::DescriptorPool open;
  pb::DynamicMessageFactory factory;
};

// The .proto's default, if the flatbuffer's is another. That befalls only enums, whose defaults
// flatc drops.
std::optional<int> DifferingDefault(const FieldDescriptor& open_field, Field field) {
  if (field.is_list() || field.enum_type() == nullptr) return std::nullopt;
  const int declared = Descriptors::Get()
                           .declared.FindFieldByName(open_field.full_name())
                           ->default_value_enum()
                           ->number();
  if (declared == field.definition().default_integer()) return std::nullopt;
  return declared;
}

// One field of a message, with a single value treated as a list of none or one. It covers the kinds
// of value that the schema uses, which schema_test checks.
class MessageField {
 public:
  MessageField(const pb::Message& message, Field field)
      : access_(*message.GetReflection()),
        field_(message.GetDescriptor()->FindFieldByName(std::string(field.name()))) {}

  const FieldDescriptor& descriptor() const { return *field_; }

  int Count(const pb::Message& message) const {
    if (field_->is_repeated()) return access_.FieldSize(message, field_);
    return access_.HasField(message, field_) ? 1 : 0;
  }

  int64_t Integer(const pb::Message& message, int i) const {
    using R = pb::Reflection;
    switch (field_->cpp_type()) {
      case FieldDescriptor::CPPTYPE_BOOL:
        return Get(message, i, &R::GetBool, &R::GetRepeatedBool) ? 1 : 0;
      case FieldDescriptor::CPPTYPE_ENUM:
        return Get(message, i, &R::GetEnumValue, &R::GetRepeatedEnumValue);
      case FieldDescriptor::CPPTYPE_INT32:
        return Get(message, i, &R::GetInt32, &R::GetRepeatedInt32);
      default:
        return Get(message, i, &R::GetInt64, &R::GetRepeatedInt64);
    }
  }

  double Real(const pb::Message& message, int i) const {
    if (field_->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
      return Get(message, i, &pb::Reflection::GetDouble, &pb::Reflection::GetRepeatedDouble);
    }
    return Get(message, i, &pb::Reflection::GetFloat, &pb::Reflection::GetRepeatedFloat);
  }

  std::string Text(const pb::Message& message, int i) const {
    return Get(message, i, &pb::Reflection::GetString, &pb::Reflection::GetRepeatedString);
  }

  const pb::Message& Child(const pb::Message& message, int i) const {
    return field_->is_repeated() ? access_.GetRepeatedMessage(message, field_, i)
                                 : access_.GetMessage(message, field_);
  }

  void AddInteger(pb::Message& message, int64_t value) const {
    using R = pb::Reflection;
    switch (field_->cpp_type()) {
      case FieldDescriptor::CPPTYPE_BOOL:
        return Add(message, value != 0, &R::SetBool, &R::AddBool);
      case FieldDescriptor::CPPTYPE_ENUM:
        return Add(message, static_cast<int>(value), &R::SetEnumValue, &R::AddEnumValue);
      case FieldDescriptor::CPPTYPE_INT32:
        return Add(message, static_cast<int32_t>(value), &R::SetInt32, &R::AddInt32);
      default:
        return Add(message, value, &R::SetInt64, &R::AddInt64);
    }
  }

  void AddReal(pb::Message& message, double value) const {
    if (field_->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
      return Add(message, value, &pb::Reflection::SetDouble, &pb::Reflection::AddDouble);
    }
    Add(message, static_cast<float>(value), &pb::Reflection::SetFloat, &pb::Reflection::AddFloat);
  }

  void AddText(pb::Message& message, absl::string_view text) const {
    Add(message, std::string(text), &pb::Reflection::SetString, &pb::Reflection::AddString);
  }

  pb::Message& AddChild(pb::Message& message) const {
    return field_->is_repeated() ? *access_.AddMessage(&message, field_)
                                 : *access_.MutableMessage(&message, field_);
  }

 private:
  template <typename T>
  using Getter = T (pb::Reflection::*)(const pb::Message&, const FieldDescriptor*) const;
  template <typename T>
  using ListGetter = T (pb::Reflection::*)(const pb::Message&, const FieldDescriptor*, int) const;
  template <typename T>
  using Setter = void (pb::Reflection::*)(pb::Message*, const FieldDescriptor*, T) const;

  template <typename T>
  T Get(const pb::Message& message, int i, Getter<T> single, ListGetter<T> repeated) const {
    return field_->is_repeated() ? (access_.*repeated)(message, field_, i)
                                 : (access_.*single)(message, field_);
  }

  template <typename T>
  void Add(pb::Message& message, T value, Setter<T> single, Setter<T> repeated) const {
    (access_.*(field_->is_repeated() ? repeated : single))(&message, field_, std::move(value));
  }

  const pb::Reflection& access_;
  const FieldDescriptor* field_;
};

void Fill(const flatbuffers::Table& table, const TableType& type, pb::Message& message) {
  for (const Field field : FieldsOf(type)) {
    const Values values(table, field);
    const MessageField target(message, field);
    if (!values.present()) {
      if (DifferingDefault(target.descriptor(), field)) {
        target.AddInteger(message, field.definition().default_integer());
      }
      continue;
    }
    if (field.is_bytes()) {
      target.AddText(message, values.Bytes());
      continue;
    }
    for (size_t i = 0; i < values.size(); ++i) {
      if (field.table_type() != nullptr) {
        Fill(values.Table(i), *field.table_type(), target.AddChild(message));
      } else if (field.kind() == reflection::String) {
        target.AddText(message, values.Text(i));
      } else if (flatbuffers::IsFloat(field.kind())) {
        target.AddReal(message, values.Real(i));
      } else {
        target.AddInteger(message, values.Integer(i));
      }
    }
  }
}

class MessageReader {
 public:
  absl::StatusOr<Reading> Read(const pb::Message& message, const TableType& type) {
    GEARBOX_ASSIGN_OR_RETURN(const TableWriter::Offset root, ReadTable(message, type, ""));
    return Reading{FinishBuffer(builder_, root, type), {unknown_.begin(), unknown_.end()}};
  }

 private:
  // Protobuf also files a known field as unknown when it holds the wrong kind of value.
  absl::Status NoteUnknownFields(const pb::Message& message, const std::string& path) {
    const pb::UnknownFieldSet& fields = message.GetReflection()->GetUnknownFields(message);
    for (int i = 0; i < fields.field_count(); ++i) {
      const int number = fields.field(i).number();
      if (const FieldDescriptor* known = message.GetDescriptor()->FindFieldByNumber(number)) {
        return Invalid(JoinPath(path, known->name()), " holds the wrong kind of value");
      }
      if (unknown_.size() < kMaxListedUnknownFields) {
        unknown_.insert(absl::StrCat("field ", number, " of ", path.empty() ? "the root" : path));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<TableWriter::Offset> ReadTable(const pb::Message& message, const TableType& type,
                                                const std::string& path) {
    GEARBOX_RETURN_IF_ERROR(NoteUnknownFields(message, path));
    TableWriter writer(builder_);
    if (IsPolicyTable(type) && !message.GetReflection()->GetUnknownFields(message).empty()) {
      writer.MarkIncomplete();
    }
    for (const Field field : FieldsOf(type)) {
      GEARBOX_RETURN_IF_ERROR(ReadField(message, field, path, writer));
    }
    return writer.Finish();
  }

  absl::Status ReadField(const pb::Message& message, Field field, const std::string& path,
                         TableWriter& writer) {
    const MessageField source(message, field);
    const int count = source.Count(message);
    if (const std::optional<int> meant = DifferingDefault(source.descriptor(), field);
        meant && count == 0) {
      writer.AddInteger(field, *meant);
    }
    for (int i = 0; i < count; ++i) {
      if (field.table_type() != nullptr) {
        GEARBOX_ASSIGN_OR_RETURN(
            const TableWriter::Offset child,
            ReadTable(source.Child(message, i), *field.table_type(), JoinPath(path, field.name())));
        writer.AddTable(field, child);
      } else if (field.kind() == reflection::String || field.is_bytes()) {
        writer.AddText(field, source.Text(message, i));
      } else if (flatbuffers::IsFloat(field.kind())) {
        writer.AddReal(field, source.Real(message, i));
      } else {
        writer.AddInteger(field, source.Integer(message, i));
      }
    }
    return absl::OkStatus();
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::set<std::string> unknown_;
};

}  // namespace

std::unique_ptr<pb::Message> NewMessage(const TableType& type) {
  // flatc puts a nested message Inner in the namespace Outer_.
  const std::string name = absl::StrReplaceAll(
      TextOf(*type.name()),
      {{"tflite.", "tflite.proto."}, {"gearbox.schema.", "gearbox.proto."}, {"_.", "."}});
  Descriptors& descriptors = Descriptors::Get();
  return std::unique_ptr<pb::Message>(
      descriptors.factory.GetPrototype(descriptors.open.FindMessageTypeByName(name))->New());
}

std::unique_ptr<pb::Message> ToMessage(const flatbuffers::Table& table, const TableType& type) {
  std::unique_ptr<pb::Message> message = NewMessage(type);
  Fill(table, type, *message);
  return message;
}

absl::StatusOr<Reading> FromMessage(const pb::Message& message, const TableType& type) {
  return MessageReader().Read(message, type);
}

}  // namespace gearbox::encoding
