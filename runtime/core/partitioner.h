#pragma once

#include <vector>

#include "absl/types/span.h"
#include "runtime/core/graph.h"

namespace gearbox::core {

// A run of nodes that all go to a delegate, or all stay.
struct Partition {
  bool delegated = false;
  std::vector<int> nodes;
  // As in TfLiteDelegateParams, in ascending order. Filled only for delegated partitions.
  std::vector<int> inputs;
  std::vector<int> outputs;
};

// Reorders the plan into alternating partitions, with as few delegated ones as the dependencies
// allow. Side effects, and accesses to each variable, keep their order. Chosen nodes that are not
// in the plan, or that already stand for a partition, are passed over. Takes near-linear time.
std::vector<Partition> PartitionPlan(const Graph& graph, absl::Span<const int> chosen_nodes);

}  // namespace gearbox::core
