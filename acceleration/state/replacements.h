// The settings with which an app replaced those that it ships, kept across restarts. They are filed
// under the shipped ones and the model's identity. So an update that ships other settings starts
// from those, and other models that ship the same settings are not affected.

#pragma once

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "configuration/settings.h"

namespace gearbox {

// Null if there are none, or if they cannot be read. `model` is asked only if any are stored.
std::optional<Settings> LoadReplacement(const std::string& state_dir, const Settings& shipped,
                                        absl::FunctionRef<std::string()> model);

absl::Status StoreReplacement(const std::string& state_dir, const Settings& shipped,
                              const std::string& model, const Settings& replacement);

}  // namespace gearbox
