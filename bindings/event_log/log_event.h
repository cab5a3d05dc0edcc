#pragma once

#include "acceleration/record.h"

namespace gearbox {

// Logs failures, crashes and warnings, for an app that was written for LiteRT and has no other way
// to hear that it runs on less than it asked for. `verbose` adds exclusions and the choice.
void LogEvent(const Event& event, bool verbose);

}  // namespace gearbox
