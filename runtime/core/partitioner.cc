// Splits a plan into partitions that alternate between a delegate and the host.
//
// Each delegated partition costs a call into the delegate, and often copies to and from a device,
// so there should be few. Cutting the plan wherever the kind of node changes would make too many,
// because independent branches are often interleaved. Instead, one pass moves each node to the
// earliest partition of its kind that its dependencies allow. The result depends on which kind
// comes first, so both are tried. No node goes before one that it depends on, so the partitions
// cannot form a cycle.

#include "runtime/core/partitioner.h"

#include <algorithm>

namespace gearbox::core {
namespace {

// Stages alternate between delegated and not. Each node goes to the earliest stage of its kind that
// is not before anything that it depends on, which gives the fewest stages for that first kind.
std::vector<Partition> AssignStages(const Graph& graph, const std::vector<bool>& chosen,
                                    bool delegated_first) {
  std::vector<Partition> stages;
  std::vector<size_t> ready_at(graph.tensors.size());
  size_t last_side_effect = 0;
  for (const int index : graph.plan) {
    const TfLiteNode& node = graph.nodes[index].first;
    size_t stage = node.might_have_side_effect ? last_side_effect : 0;
    for (const int input : AsSpan(node.inputs)) {
      if (input != kTfLiteOptionalTensor) stage = std::max(stage, ready_at[input]);
    }
    if ((stage % 2 == 0) != (chosen[index] == delegated_first)) ++stage;

    if (node.might_have_side_effect) last_side_effect = stage;
    for (const int output : AsSpan(node.outputs)) ready_at[output] = stage;
    for (const int input : AsSpan(node.inputs)) {
      // Any node that is given a variable may write it.
      if (input != kTfLiteOptionalTensor && graph.tensors[input].is_variable) {
        ready_at[input] = stage;
      }
    }
    stages.resize(std::max(stages.size(), stage + 1));
    stages[stage].delegated = chosen[index];
    stages[stage].nodes.push_back(index);
  }
  if (!stages.empty() && stages.front().nodes.empty()) stages.erase(stages.begin());
  return stages;
}

int64_t CountDelegated(const std::vector<Partition>& partitions) {
  return std::count_if(partitions.begin(), partitions.end(),
                       [](const Partition& partition) { return partition.delegated; });
}

void SortUnique(std::vector<int>& values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

void FindBoundaries(const Graph& graph, std::vector<Partition>& partitions) {
  std::vector<Partition*> writer(graph.tensors.size());
  const auto export_tensor = [&writer](int tensor) {
    if (writer[tensor] != nullptr) writer[tensor]->outputs.push_back(tensor);
  };
  for (Partition& partition : partitions) {
    for (const int index : partition.nodes) {
      const TfLiteNode& node = graph.nodes[index].first;
      for (const int input : AsSpan(node.inputs)) {
        if (input == kTfLiteOptionalTensor || writer[input] == &partition) continue;
        if (partition.delegated) partition.inputs.push_back(input);
        export_tensor(input);
      }
      if (!partition.delegated) continue;
      for (const int output : AsSpan(node.outputs)) writer[output] = &partition;
    }
  }
  for (const int output : graph.outputs) export_tensor(output);
  for (Partition& partition : partitions) {
    SortUnique(partition.inputs);
    SortUnique(partition.outputs);
  }
}

}  // namespace

std::vector<Partition> PartitionPlan(const Graph& graph, absl::Span<const int> chosen_nodes) {
  std::vector<bool> chosen(graph.nodes.size());
  for (const int index : chosen_nodes) chosen[index] = graph.nodes[index].first.delegate == nullptr;

  // On a tie, the first node keeps its place.
  const bool starts_delegated = !graph.plan.empty() && chosen[graph.plan.front()];
  std::vector<Partition> partitions = AssignStages(graph, chosen, starts_delegated);
  std::vector<Partition> other = AssignStages(graph, chosen, !starts_delegated);
  if (CountDelegated(other) < CountDelegated(partitions)) partitions = std::move(other);
  FindBoundaries(graph, partitions);
  return partitions;
}

}  // namespace gearbox::core
