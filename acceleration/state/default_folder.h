#pragma once

#include <string>

namespace gearbox {

// The value of a state_dir that asks for no folder at all.
inline constexpr char kNoStateDir[] = "off";

// Where verdicts and crashes are remembered if the app names no state folder: GEARBOX_STATE_DIR, or
// else the platform's folder for this program. Empty if there is none. It need not exist yet.
std::string DefaultStateDir();

}  // namespace gearbox
