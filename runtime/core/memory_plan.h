#pragma once

#include <vector>

#include "absl/status/status.h"
#include "runtime/core/graph.h"
#include "runtime/core/memory_block.h"

namespace gearbox::core {

// Decides where each tensor of a prepared graph lives. Inputs and persistent tensors have memory of
// their own, so they keep their values when the plan changes. Other tensors of known size share an
// arena by lifetime. Tensors that no node of the plan names, as inside a partition, get nothing.
class MemoryPlan {
 public:
  MemoryPlan(Graph& graph, MemoryBudget& budget) : graph_(graph), arena_(budget) {}

  absl::Status Allocate();
  // Frees all but persistent tensors and those computed while preparing.
  void Release();

  // Frees the dynamic tensors that nothing needs after this step of the plan.
  void ReleaseDynamicTensorsAfter(int step) {
    for (const int index : dynamic_tensors_ending_[step]) graph_.tensors.ReleaseMemory(index);
  }

 private:
  Graph& graph_;
  MemoryBlock arena_;
  std::vector<std::vector<int>> dynamic_tensors_ending_;  // By step.
};

}  // namespace gearbox::core
