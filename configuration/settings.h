// Settings as a device uses them: a verified flatbuffer. Needs only FlatBuffers; the other
// encodings are in settings_file.h.
//
// The tables are only declared here: include schema/configuration_generated.h to read them.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tflite {
struct ComputeSettings;
struct TFLiteSettings;
struct TFLiteSettingsT;
}  // namespace tflite

namespace gearbox {

// The most that settings may take, in any encoding.
inline constexpr size_t kMaxSettingsBytes = size_t{4} << 20;

// The table at the root of a settings file. More will be added.
enum class SettingsType : uint8_t { kTFLiteSettings, kComputeSettings };

// "TFLiteSettings" or "ComputeSettings".
std::string_view SettingsTypeName(SettingsType type);
absl::StatusOr<SettingsType> ParseSettingsType(std::string_view name);

// Owns its bytes. References into it last until it is destroyed or assigned to, across moves too.
class Settings {
 public:
  // An empty TFLiteSettings.
  Settings();

  // Verifies and copies `bytes`. The format does not record its type; without `type` it is
  // TFLiteSettings.
  static absl::StatusOr<Settings> FromFlatBuffer(std::string_view bytes,
                                                 std::optional<SettingsType> type = std::nullopt);

  // A deep copy of every field that this version knows, for a plugin to keep.
  static Settings CopyOf(const tflite::TFLiteSettings& settings);

  // From the object API, for settings that are made or edited in code.
  static Settings Pack(const tflite::TFLiteSettingsT& settings);

  SettingsType type() const { return type_; }

  // The root, or the tflite_settings of a ComputeSettings (empty ones if it has none).
  const tflite::TFLiteSettings& tflite_settings() const;

  // Null unless that is the type.
  const tflite::ComputeSettings* compute_settings() const;

  std::string_view flatbuffer() const { return {bytes_.data(), bytes_.size()}; }

  // Where the source had fields from a newer schema, as in "xnnpack_settings: slot 4". They have no
  // effect, and no other encoding can hold them.
  const std::vector<std::string>& unknown_fields() const { return unknown_fields_; }

 private:
  friend class ProtoSettingsReader;

  Settings(SettingsType type, std::string_view bytes);

  SettingsType type_ = SettingsType::kTFLiteSettings;
  std::vector<char> bytes_;
  std::vector<std::string> unknown_fields_;
};

}  // namespace gearbox
