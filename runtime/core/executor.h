#pragma once

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "runtime/c/views/int_array.h"
#include "runtime/core/graph.h"
#include "runtime/core/memory_plan.h"
#include "runtime/core/subgraph_context.h"

namespace gearbox::core {

// Calls the kernels of a subgraph's plan, to prepare and to run.
//
// A node that reads a dynamic tensor cannot be prepared ahead. It is deferred: its outputs become
// dynamic too, and it is prepared during a run whenever its input shapes have changed. All other
// nodes are prepared up front wherever they stand in the plan, so the arena is laid out just once.
class Executor {
 public:
  Executor(Subgraph& subgraph, SubgraphContext& context, MemoryPlan& memory);

  // Nodes without a kernel are passed over, and their outputs keep their declared shapes.
  absl::Status Prepare();
  absl::Status Run();

  // The context's ResizeTensor.
  absl::Status ResizeForKernel(TfLiteTensor* tensor, IntArrayPtr dims);

  // After Prepare: a dynamic input or node output, or -1.
  int FindDynamicTensor() const;
  bool busy() const { return busy_; }
  // Fails, with the reason, if it is busy.
  absl::Status CheckIdle() const;
  const TfLiteDelegate* failed_delegate() const { return failed_delegate_; }

 private:
  struct Step {
    bool deferred = false;
    // For a deferred node, each input's rank and dimensions when it was last prepared.
    std::optional<std::vector<int>> prepared_for;
  };

  bool ReadsDynamicTensor(const TfLiteNode& node) const;
  absl::Status Defer(int node_index);
  absl::Status PrepareNode(int node_index, bool running);
  absl::Status PropagateShapes(const TfLiteNode& partition_node, bool running);
  absl::Status CallKernel(Node& node, decltype(TfLiteRegistration::invoke) function);
  absl::Status CallPrepare(Node& node);
  absl::Status PrepareDeferred(int node_index, Step& step);
  absl::Status RunStep(int position);
  absl::Status RunProfiledStep(int position);
  absl::Status SyncInputs(const TfLiteNode& node);
  absl::Status SyncOutputs(const TfLiteNode& node);

  Subgraph& subgraph_;
  SubgraphContext& context_;
  Graph& graph_;
  MemoryPlan& memory_;
  std::vector<Step> steps_;  // Parallel to the plan.
  const TfLiteDelegate* failed_delegate_ = nullptr;
  bool busy_ = false;
  uint32_t fork_depth_ = 0;  // Of the process that made it busy.
  const TfLiteNode* node_in_call_ = nullptr;
  bool in_kernel_invoke_ = false;
};

}  // namespace gearbox::core
