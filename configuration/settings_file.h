// Settings in all four encodings. This links protobuf; settings.h and settings_json.h do not.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "configuration/settings.h"

namespace gearbox {

enum class SettingsEncoding : uint8_t { kJson, kTextProto, kProtobuf, kFlatBuffer };

// What to do with Settings::unknown_fields() when an encoding cannot keep them.
enum class UnknownFields : uint8_t { kRefuse, kDrop };

// Without `type`, text tells its type by its fields and a binary that is no Policy is
// TFLiteSettings. An error in text begins "<line>:<column>: ".
absl::StatusOr<Settings> ParseSettings(std::string_view bytes, SettingsEncoding encoding,
                                       std::optional<SettingsType> type = std::nullopt);

// Fails rather than give what ParseSettings could not read back.
absl::StatusOr<std::string> SerializeSettings(const Settings& settings, SettingsEncoding encoding,
                                              UnknownFields unknown = UnknownFields::kRefuse);

// The same for files, whose extension gives the encoding, as docs/settings.md lists. Errors
// begin with the path. Saving is atomic.
absl::StatusOr<Settings> LoadSettings(const std::string& path,
                                      std::optional<SettingsType> type = std::nullopt);
absl::Status SaveSettings(const Settings& settings, const std::string& path,
                          UnknownFields unknown = UnknownFields::kRefuse);

}  // namespace gearbox
