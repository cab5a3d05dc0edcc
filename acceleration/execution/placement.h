#pragma once

#include <vector>

#include "runtime/c/common.h"
#include "runtime/interpreter.h"

namespace gearbox {

// What one delegate holds of one subgraph, in the model's own nodes.
struct Placement {
  int total_nodes = 0;
  // Those in its partitions, and those that it folded away.
  int delegated_nodes = 0;
  // The node indices of each partition, in the order in which they run.
  std::vector<std::vector<int>> partitions;
};

// What the record says of where a model runs.
struct PlacementReport {
  Placement primary;
  int leftovers_delegated = 0;  // Of the primary subgraph.
  int entry_nodes = 0;
  int entry_delegated_nodes = 0;
  bool is_isolated = false;
};

// A null delegate holds nothing.
Placement FindPlacement(const tflite::Interpreter& interpreter, const TfLiteDelegate* delegate,
                        int subgraph_index = 0);

}  // namespace gearbox
