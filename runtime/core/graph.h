#pragma once

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "runtime/c/common.h"
#include "runtime/core/memory_block.h"
#include "runtime/core/tensor_table.h"

namespace gearbox::core {

using Node = std::pair<TfLiteNode, TfLiteRegistration>;

// The structure of one subgraph: plain data, which the planners read and Subgraph keeps sound.
struct Graph {
  Graph(TfLiteContext& context, MemoryBudget& budget) : tensors(context, budget) {}

  // For messages: "node 3 (CONV_2D)".
  std::string DescribeNode(int index) const;

  TensorTable tensors;
  // The original nodes, then those that stand for partitions. A deque, because delegates keep
  // pointers to nodes while more are added.
  std::deque<Node> nodes;
  std::vector<int> plan;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<int> variables;
};

// Checks that the plan writes each tensor at most once, before it is read, and never writes an
// input, a constant or a variable. This rules out cycles.
absl::Status CheckDataflow(const Graph& graph);

// The indices of the subgraphs that a control-flow node calls, unchecked.
std::vector<int> CalledSubgraphs(const Node& node);

// The partition that a delegate's node stands for.
inline const TfLiteDelegateParams& PartitionOf(const TfLiteNode& node) {
  return *static_cast<const TfLiteDelegateParams*>(node.builtin_data);
}

}  // namespace gearbox::core
