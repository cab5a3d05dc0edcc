// The side of the protocol that touches the candidate.

#pragma once

#include <memory>

#include "acceleration/execution/delegated_interpreter.h"
#include "acceleration/state/crash_marker.h"
#include "acceleration/validation/protocol.h"
#include "base/process.h"

namespace gearbox {

// Answers requests until the teardown, or until the channel closes. Of `parts`, the plugin context
// is replaced by the job's. `marker` covers the candidate in the app's own process, and is null in
// a child.
void ServeRequests(const Channel& channel, const protocol::Job& job, InterpreterParts parts,
                   std::unique_ptr<CrashMarker> marker);

// The name under which this program called ServeValidationIfAsked, or null if it has not.
const char* DeclaredProgramName();

}  // namespace gearbox
