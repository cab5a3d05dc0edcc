// Settings files in all four encodings, told apart by extension: .json, .textproto, .pb and .fb.
// This links protobuf. A device that is given flatbuffers needs only settings.h.

#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "configuration/settings.h"

namespace gearbox {

// Without `type`, text tells its type by its fields and a binary file is TFLiteSettings. Errors
// begin with the path, and for text with the line and column.
absl::StatusOr<Settings> LoadSettings(const std::string& path,
                                      std::optional<SettingsType> type = std::nullopt);

}  // namespace gearbox
