#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "delegates/graph/back_end.h"
#include "delegates/graph/graph.h"

namespace gearbox::graph {

// Indices of nodes.
struct Selection {
  // Those that the compiler accepts, within the limit on partitions, and the folded nodes that only
  // they need.
  std::vector<int> chosen;
  // Those that were refused for what they are, which a resize may change.
  std::vector<int> unfit;
};

// The observer hears why each node that is not chosen is refused.
absl::StatusOr<Selection> SelectNodes(const Graph& graph, Compiler& compiler,
                                      const DelegateOptions& options);

// Whether the back end can run any of `nodes` at the current shapes.
bool AnyFits(const Graph& graph, Compiler& compiler, const std::vector<int>& nodes);

}  // namespace gearbox::graph
