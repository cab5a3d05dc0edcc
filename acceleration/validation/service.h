// The side of the protocol that touches the candidate.

#pragma once

#include "acceleration/engine.h"
#include "acceleration/validation/protocol.h"
#include "base/process.h"

namespace gearbox {

// Answers requests until the teardown, or until the channel closes. Of `parts`, the plugin context
// is replaced by the job's.
void ServeRequests(const Channel& channel, const protocol::Job& job, EngineParts parts,
                   bool is_child);

// The name under which this program called ServeValidationIfAsked, or null if it has not.
const char* DeclaredProgramName();

}  // namespace gearbox
