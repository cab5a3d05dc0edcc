#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "configuration/plugin_context.h"
#include "delegates/graph/back_end.h"
#include "delegates/graph/graph.h"

namespace gearbox::graph {

// The indices of the nodes that a back end takes: those that its compiler accepts, and the folded
// nodes that only they need. `observer`, if not null, hears why each other node is refused.
absl::StatusOr<std::vector<int>> SelectNodes(const Graph& graph, Compiler& compiler,
                                             DelegateObserver* observer);

}  // namespace gearbox::graph
