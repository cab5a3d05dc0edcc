// The schema as a whole: its layout is pinned, and every table converts without loss.

#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "configuration/encoding/json.h"
#include "configuration/encoding/protobuf.h"
#include "configuration/encoding/verifier.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/descriptor.pb.h"
#include "gtest/gtest.h"
#include "schema/configuration_descriptors.h"
#include "schema/configuration_enums.h"
#include "schema/configuration_reflection.h"

namespace gearbox::encoding {
namespace {

namespace pb = google::protobuf;

const reflection::Schema& Schema() { return *reflection::GetSchema(kConfigurationReflection); }

std::string Describe(Field field, const pb::FieldDescriptor& proto) {
  std::string type(proto.type_name());
  if (proto.message_type() != nullptr) type = proto.message_type()->name();
  if (proto.enum_type() != nullptr) type = proto.enum_type()->name();
  std::string line = absl::StrCat(field.name(), " slot=", field.definition().id(),
                                  " number=", proto.number(), proto.is_packed() ? " packed" : "",
                                  proto.is_repeated() ? " repeated " : " ", type);
  if (field.definition().default_integer() != 0) {
    absl::StrAppend(&line, " default=", field.definition().default_integer());
  }
  if (field.definition().default_real() != 0) {
    absl::StrAppend(&line, " default=", field.definition().default_real());
  }
  if (proto.enum_type() != nullptr && proto.default_value_enum()->number() != 0) {
    absl::StrAppend(&line, " proto_default=", proto.default_value_enum()->number());
  }
  return line;
}

std::set<std::string> CurrentLayout() {
  pb::FileDescriptorSet files;
  EXPECT_TRUE(files.ParseFromArray(kConfigurationDescriptors, sizeof kConfigurationDescriptors));
  pb::DescriptorPool pool;
  for (const pb::FileDescriptorProto& file : files.file()) pool.BuildFile(file);
  std::set<std::string> lines;
  for (const TableType* type : *Schema().objects()) {
    const std::string name = absl::StrReplaceAll(
        type->name()->str(), {{"tflite.", ""}, {"schema.", "proto."}, {"_.", "."}});
    const pb::Descriptor& message =
        *pool.FindMessageTypeByName(IsPolicyTable(*type) ? name : "tflite.proto." + name);
    for (const Field field : FieldsOf(*type)) {
      lines.insert(name + "." +
                   Describe(field, *message.FindFieldByName(std::string(field.name()))));
    }
  }
  for (const reflection::Enum* type : *reflection::GetSchema(kConfigurationEnums)->enums()) {
    const std::string name = absl::StrReplaceAll(
        type->name()->str(), {{"tflite.", ""}, {"schema.", "proto."}, {"_.", "."}});
    for (const reflection::EnumVal* value : *type->values()) {
      lines.insert(absl::StrCat(name, ".", value->name()->str(), " = ", value->value()));
    }
  }
  return lines;
}

TEST(Schema, IsOnlyAppendedTo) {
  const std::string file = ReadFile("tests/configuration/schema_layout.txt", 1 << 20).value();
  std::set<std::string> unpinned = CurrentLayout();
  for (const absl::string_view line : absl::StrSplit(file, '\n', absl::SkipEmpty())) {
    if (line[0] == '#') continue;
    EXPECT_EQ(unpinned.erase(std::string(line)), 1U) << "Stored settings rely on: " << line;
  }
  for (const std::string& line : unpinned) ADD_FAILURE() << "Add to schema_layout.txt: " << line;
}

TEST(Schema, HasOnlyKindsOfValueThatConvert) {
  const std::set<reflection::BaseType> kinds = {
      reflection::Bool,   reflection::Int,    reflection::Long, reflection::Float,
      reflection::Double, reflection::String, reflection::Obj};
  for (const TableType* type : *Schema().objects()) {
    for (const Field field : FieldsOf(*type)) {
      EXPECT_TRUE(field.is_bytes() || kinds.count(field.kind()) == 1) << std::string(field.name());
    }
  }
}

// Tables with any fields set to any values, and often to the awkward ones.
class RandomTables {
 public:
  std::string Make(const TableType& type) {
    builder_.Clear();
    return FinishBuffer(builder_, Table(type), type);
  }

 private:
  size_t Below(size_t limit) { return random_() % limit; }

  TableWriter::Offset Table(const TableType& type) {
    TableWriter writer(builder_);
    for (const Field field : FieldsOf(type)) {
      // Coral's performance has a test of its own.
      if (Below(3) == 0 && field.name() != "performance") continue;
      const size_t count = field.is_list() && !field.is_bytes() ? 1 + Below(2) : 1;
      for (size_t i = 0; i < count; ++i) AddValue(field, writer);
    }
    return writer.Finish();
  }

  void AddValue(Field field, TableWriter& writer) {
    if (field.table_type() != nullptr) {
      writer.AddTable(field, Table(*field.table_type()));
    } else if (field.kind() == reflection::String || field.is_bytes()) {
      writer.AddText(field, Text());
    } else if (field.kind() == reflection::Float) {
      writer.AddReal(field, Real());
    } else if (field.kind() == reflection::Double) {
      writer.AddReal(field, Below(2) == 0 ? Real() : Double());
    } else {
      writer.AddInteger(
          field, field.kind() == reflection::Bool ? static_cast<int64_t>(Below(2)) : Integer());
    }
  }

  std::string Text() {
    const char* pieces[] = {"a", "\\", "\"", "'", "é", "\U0001F600", "\r\n", "# ", "\xED\xB2\x80"};
    std::string text;
    for (size_t i = Below(5); i > 0; --i) {
      text += Below(2) == 0 ? std::string(1, static_cast<char>(random_())) : pieces[Below(9)];
    }
    return text;
  }

  float Real() {
    using Limits = std::numeric_limits<float>;
    const auto bits = static_cast<uint32_t>(random_());
    float values[] = {
        0, -0.0F, Limits::max(), Limits::denorm_min(), -Limits::infinity(), Limits::quiet_NaN()};
    if (Below(2) == 0) return values[Below(6)];
    std::memcpy(values, &bits, sizeof bits);
    return std::isnan(values[0]) ? 0.1F : values[0];
  }

  double Double() {
    const uint64_t bits = random_();
    double value = 0;
    std::memcpy(&value, &bits, sizeof bits);
    return std::isnan(value) ? 0.1 : value;
  }

  int64_t Integer() {
    const int64_t values[] = {0,         1,         -1,        0x200,
                              INT32_MIN, INT64_MIN, INT64_MAX, static_cast<int64_t>(random_())};
    return values[Below(8)];
  }

  std::mt19937_64 random_{1};
  flatbuffers::FlatBufferBuilder builder_;
};

TEST(Schema, EveryTableSurvivesEveryEncodingByteForByte) {
  using Writer = std::string (*)(const flatbuffers::Table&, const TableType&);
  const std::pair<Writer, Reader> encodings[] = {
      {WriteJson, ReadJson}, {WriteTextProto, ReadTextProto}, {WriteProtobuf, ReadProtobuf}};
  RandomTables tables;
  for (int round = 0; round < 20; ++round) {
    for (const TableType* type : *Schema().objects()) {
      const std::string original = tables.Make(*type);
      ASSERT_FALSE(ReadFlatBuffer(original, *type).value().has_unread_data);
      for (const auto& [write, read] : encodings) {
        const std::string encoded = write(RootOf(original), *type);
        const absl::StatusOr<Reading> reading = read(encoded, *type);
        ASSERT_TRUE(reading.ok()) << reading.status() << "\n" << encoded;
        ASSERT_EQ(reading->flatbuffer, original) << encoded;
      }
    }
  }
}

}  // namespace
}  // namespace gearbox::encoding
