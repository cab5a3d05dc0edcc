// Settings as a device uses them: a verified flatbuffer. Needs only FlatBuffers; the other
// encodings are in settings_json.h and settings_file.h.
//
// The tables are only declared here: include schema/configuration_generated.h or
// schema/policy_generated.h to read them.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "configuration/settings_type.h"

namespace tflite {
inline namespace gearbox_abi {
struct ComputeSettings;
struct TFLiteSettings;
struct TFLiteSettingsT;
}  // namespace gearbox_abi
}  // namespace tflite

namespace gearbox {
namespace encoding {
struct Reading;
}  // namespace encoding
namespace schema {
struct Policy;
struct PolicyT;
}  // namespace schema

// Owns its bytes. References into it last until it is destroyed or assigned to, across moves too.
class Settings {
 public:
  // An empty TFLiteSettings.
  Settings();

  // Verifies and copies `bytes`. Only a Policy records its type; without `type` anything else
  // is TFLiteSettings.
  static absl::StatusOr<Settings> FromFlatBuffer(std::string_view bytes,
                                                 std::optional<SettingsType> type = std::nullopt);
  static absl::StatusOr<Settings> FromFlatBufferFile(
      const std::string& path, std::optional<SettingsType> type = std::nullopt);

  // A deep copy of every field that this version knows, for a plugin to keep.
  static Settings CopyOf(const tflite::TFLiteSettings& settings);

  // From the object API, for settings that are made or edited in code.
  static Settings Pack(const tflite::TFLiteSettingsT& settings);
  static Settings Pack(const schema::PolicyT& policy);

  SettingsType type() const { return type_; }

  // The root, or the tflite_settings of a ComputeSettings (empty ones if it has none, and for a
  // Policy).
  const tflite::TFLiteSettings& tflite_settings() const;

  // Each is null unless that is the type.
  const tflite::ComputeSettings* compute_settings() const;
  const schema::Policy* policy() const;

  std::string_view flatbuffer() const { return {bytes_.data(), bytes_.size()}; }

  // Where the source had fields from a newer schema, as in "slot 4 of xnnpack_settings"; at most
  // 20 are listed. Gearbox does not act on them, and cannot convert them.
  const std::vector<std::string>& unknown_fields() const { return unknown_fields_; }

 private:
  friend absl::StatusOr<Settings> SettingsFrom(const absl::StatusOr<encoding::Reading>& reading);

  Settings(SettingsType type, std::string_view bytes);

  SettingsType type_ = SettingsType::kTFLiteSettings;
  std::vector<char> bytes_;
  std::vector<std::string> unknown_fields_;
};

}  // namespace gearbox
