// Settings from JSON, for programs that do not link protobuf.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "configuration/settings.h"

namespace gearbox {

// `bytes` are a file's, in UTF-8 or UTF-16. Without `type`, the fields tell it. An error in the
// text begins "<line>:<column>: ".
absl::StatusOr<Settings> ParseJsonSettings(std::string_view bytes,
                                           std::optional<SettingsType> type = std::nullopt);

// The same for a file, whatever its extension. Errors begin with the path.
absl::StatusOr<Settings> LoadJsonSettings(const std::string& path,
                                          std::optional<SettingsType> type = std::nullopt);

}  // namespace gearbox
