#pragma once

#include "absl/status/status.h"
#include "runtime/core/program.h"

namespace gearbox::loader {

// Checks that control-flow ops name subgraphs that exist, without recursion, and that neither the
// depth of calls nor the number of nodes with every call expanded is over its limit.
absl::Status CheckCallGraph(const core::Program& program);

}  // namespace gearbox::loader
