// For Gearbox's own readers of settings.

#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "configuration/settings.h"

namespace gearbox {

// The inverse of SettingsTypeName.
absl::StatusOr<SettingsType> ParseSettingsType(std::string_view name);

absl::StatusOr<Settings> SettingsFrom(const absl::StatusOr<encoding::Reading>& reading);

}  // namespace gearbox
