#include "acceleration/execution/placement.h"

#include "runtime/c/views/int_array.h"

namespace gearbox {

Placement FindPlacement(const tflite::Interpreter& interpreter, const TfLiteDelegate* delegate,
                        int subgraph_index) {
  Placement placement;
  while (const auto* node =
             interpreter.node_and_registration(subgraph_index, placement.total_nodes)) {
    if (node->first.delegate != nullptr) break;
    ++placement.total_nodes;
  }
  int elsewhere = 0;
  for (const int index : interpreter.execution_plan(subgraph_index)) {
    const TfLiteNode& node = interpreter.node_and_registration(subgraph_index, index)->first;
    if (node.delegate == nullptr) {
      ++elsewhere;
      continue;
    }
    const auto nodes =
        AsSpan(static_cast<const TfLiteDelegateParams*>(node.builtin_data)->nodes_to_replace);
    if (node.delegate == delegate) {
      placement.partitions.emplace_back(nodes.begin(), nodes.end());
    } else {
      elsewhere += static_cast<int>(nodes.size());
    }
  }
  if (!placement.partitions.empty()) placement.delegated_nodes = placement.total_nodes - elsewhere;
  return placement;
}

}  // namespace gearbox
