// What became of updates on this device, kept for the app to send home. It is an EventLog of its
// own, so that experiments' readers never meet these lines. docs/updates.md lists the fields.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "configuration/settings.h"

namespace gearbox {

inline std::string UpdateLogIn(const std::string& state_dir) { return state_dir + "/updates"; }

absl::Status LogUpdate(const std::string& state_dir, const char* event, const Settings& update,
                       std::string_view reason);

}  // namespace gearbox
