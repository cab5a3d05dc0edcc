#include "configuration/settings.h"

#include "absl/base/no_destructor.h"
#include "base/status_macros.h"
#include "flatbuffers/reflection.h"
#include "schema/configuration_generated.h"
#include "schema/configuration_reflection.h"

namespace gearbox {
namespace {

std::string_view Finished(const flatbuffers::FlatBufferBuilder& builder) {
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

}  // namespace

std::string_view SettingsTypeName(SettingsType type) {
  return type == SettingsType::kComputeSettings ? "ComputeSettings" : "TFLiteSettings";
}

Settings::Settings() {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(tflite::TFLiteSettingsBuilder(builder).Finish());
  *this = Settings(SettingsType::kTFLiteSettings, Finished(builder));
}

Settings::Settings(SettingsType type, std::string_view bytes)
    : type_(type), bytes_(bytes.begin(), bytes.end()) {}

Settings Settings::CopyOf(const tflite::TFLiteSettings& settings) {
  const reflection::Schema& schema = *reflection::GetSchema(kConfigurationReflection);
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(flatbuffers::CopyTable(builder, schema,
                                        *schema.objects()->LookupByKey("tflite.TFLiteSettings"),
                                        reinterpret_cast<const flatbuffers::Table&>(settings)));
  return {SettingsType::kTFLiteSettings, Finished(builder)};
}

Settings Settings::Pack(const tflite::TFLiteSettingsT& settings) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(tflite::TFLiteSettings::Pack(builder, &settings));
  return {SettingsType::kTFLiteSettings, Finished(builder)};
}

const tflite::TFLiteSettings& Settings::tflite_settings() const {
  const tflite::ComputeSettings* compute = compute_settings();
  if (compute == nullptr) return *flatbuffers::GetRoot<tflite::TFLiteSettings>(bytes_.data());
  if (compute->tflite_settings() != nullptr) return *compute->tflite_settings();
  static const absl::NoDestructor<Settings> empty;
  return empty->tflite_settings();
}

const tflite::ComputeSettings* Settings::compute_settings() const {
  if (type_ != SettingsType::kComputeSettings) return nullptr;
  return flatbuffers::GetRoot<tflite::ComputeSettings>(bytes_.data());
}

}  // namespace gearbox
