#include "configuration/settings.h"

#include "absl/base/no_destructor.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "configuration/encoding/copying.h"
#include "configuration/encoding/reading.h"
#include "configuration/encoding/verifier.h"
#include "configuration/limits.h"
#include "configuration/settings_reading.h"
#include "schema/configuration_generated.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

absl::string_view Finished(const flatbuffers::FlatBufferBuilder& builder) {
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

}  // namespace

absl::StatusOr<SettingsType> ParseSettingsType(absl::string_view name) {
  for (const SettingsType type : encoding::kSettingsTypes) {
    if (name == SettingsTypeName(type)) return type;
  }
  return Invalid("unknown settings type \"", name,
                 "\"; expected TFLiteSettings, ComputeSettings or Policy");
}

Settings::Settings() {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(tflite::TFLiteSettingsBuilder(builder).Finish());
  *this = Settings(SettingsType::kTFLiteSettings, Finished(builder));
}

absl::StatusOr<Settings> SettingsFrom(const absl::StatusOr<encoding::Reading>& reading) {
  if (!reading.ok()) return reading.status();
  Settings settings(reading->type, reading->flatbuffer);
  settings.unknown_fields_ = reading->unknown_fields;
  return settings;
}

Settings::Settings(SettingsType type, absl::string_view bytes)
    : type_(type), bytes_(bytes.begin(), bytes.end()) {}

absl::StatusOr<Settings> Settings::FromFlatBuffer(absl::string_view bytes,
                                                  std::optional<SettingsType> type) {
  if (encoding::HasPolicyIdentifier(bytes)) {
    if (type && type != SettingsType::kPolicy) {
      return Invalid("this is a Policy, not ", SettingsTypeName(*type));
    }
    type = SettingsType::kPolicy;
  }
  return SettingsFrom(encoding::ReadBinary(bytes, type, encoding::ReadFlatBuffer));
}

absl::StatusOr<Settings> Settings::FromFlatBufferFile(const std::string& path,
                                                      std::optional<SettingsType> type) {
  GEARBOX_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxSettingsBytes));
  absl::StatusOr<Settings> settings = FromFlatBuffer(bytes, type);
  if (!settings.ok()) return At(path, settings.status());
  return settings;
}

Settings Settings::CopyOf(const tflite::TFLiteSettings& settings) {
  return {SettingsType::kTFLiteSettings,
          encoding::CopyOf(reinterpret_cast<const flatbuffers::Table&>(settings),
                           encoding::TableTypeOf(SettingsType::kTFLiteSettings), {})};
}

Settings Settings::Pack(const tflite::TFLiteSettingsT& settings) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(tflite::TFLiteSettings::Pack(builder, &settings));
  return {SettingsType::kTFLiteSettings, Finished(builder)};
}

Settings Settings::Pack(const schema::PolicyT& policy) {
  flatbuffers::FlatBufferBuilder builder;
  schema::FinishPolicyBuffer(builder, schema::Policy::Pack(builder, &policy));
  return {SettingsType::kPolicy, Finished(builder)};
}

const tflite::TFLiteSettings& Settings::tflite_settings() const {
  if (type_ == SettingsType::kTFLiteSettings) {
    return *flatbuffers::GetRoot<tflite::TFLiteSettings>(bytes_.data());
  }
  const tflite::ComputeSettings* compute = compute_settings();
  if (compute != nullptr && compute->tflite_settings() != nullptr)
    return *compute->tflite_settings();
  static const absl::NoDestructor<Settings> kEmpty;
  return kEmpty->tflite_settings();
}

const tflite::ComputeSettings* Settings::compute_settings() const {
  if (type_ != SettingsType::kComputeSettings) return nullptr;
  return flatbuffers::GetRoot<tflite::ComputeSettings>(bytes_.data());
}

const schema::Policy* Settings::policy() const {
  return type_ == SettingsType::kPolicy ? schema::GetPolicy(bytes_.data()) : nullptr;
}

}  // namespace gearbox
