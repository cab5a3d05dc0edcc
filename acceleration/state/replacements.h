// The settings with which an app replaced those that it ships, kept across restarts. They are filed
// under the shipped ones, so an update that ships other settings starts from those.

#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "configuration/settings.h"

namespace gearbox {

// Null if there are none, or if they cannot be read.
std::optional<Settings> LoadReplacement(const std::string& state_dir, const Settings& shipped);

absl::Status StoreReplacement(const std::string& state_dir, const Settings& shipped,
                              const Settings& replacement);

}  // namespace gearbox
