#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "delegates/graph/back_end.h"
#include "delegates/graph/graph.h"

namespace gearbox::graph {

// The indices of the nodes that a back end takes: those that its compiler accepts, within the limit
// on partitions, and the folded nodes that only they need. The observer hears why each other node
// is refused.
absl::StatusOr<std::vector<int>> SelectNodes(const Graph& graph, Compiler& compiler,
                                             const DelegateOptions& options);

}  // namespace gearbox::graph
