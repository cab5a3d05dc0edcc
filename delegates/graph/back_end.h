// Turns a back end into a classic TfLiteDelegate.

#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "configuration/plugin_context.h"
#include "delegates/graph/graph.h"
#include "runtime/c/delegate_ptr.h"

namespace gearbox::graph {

// What one kernel computes. Folded nodes, and nodes whose results nothing needs and that update no
// variable, are left out.
struct Partition {
  std::shared_ptr<const Graph> graph;
  std::vector<const Node*> nodes;
  std::vector<int> inputs;   // Tensor indices, without constants.
  std::vector<int> outputs;  // Likewise.
};

class PartitionKernel {
 public:
  virtual ~PartitionKernel() = default;

  // Called whenever shapes may have changed. The host has set those of all the partition's tensors.
  // Neither this nor Invoke is called while all the outputs are empty.
  virtual absl::Status Prepare() = 0;
  // Tensors' data may have moved since the last call.
  virtual absl::Status Invoke() = 0;
};

// One application of a back end to one subgraph. It lives until that is undone.
class Compiler {
 public:
  virtual ~Compiler() = default;

  // Succeeds if a kernel can run the node; otherwise the message is the reason for refusing it.
  // Not asked about nodes that are folded or that touch dynamic tensors, nor about those that touch
  // variable tensors unless TakesVariablesOf says so.
  virtual absl::Status Check(const Node& node) = 0;
  // Whether a kernel could update the node's variable inputs in place.
  virtual bool TakesVariablesOf(const Node& /*node*/) { return false; }
  // Whether a kernel can also run a node that failed Check, though no faster than the host. Such a
  // node is taken only if another that is taken reads its result, so that it splits no partition.
  virtual bool CanConnect(const Node& /*node*/) { return false; }
  // The cost of a node that passed Check, in any unit. Partitions are ranked by their sum.
  virtual int64_t Work(const Node& /*node*/) { return 1; }
  virtual std::unique_ptr<PartitionKernel> CreateKernel(Partition partition) = 0;
};

class BackEnd {
 public:
  virtual ~BackEnd() = default;

  // Calls are never concurrent.
  virtual absl::StatusOr<std::unique_ptr<Compiler>> NewCompiler(TfLiteContext* context) = 0;
};

struct DelegateOptions {
  const char* name;  // Of its nodes in the plan. Not copied.
  // False makes the delegate static, so that the host applies it afresh after a resize.
  bool follows_resizes = true;
  std::shared_ptr<DelegateObserver> observer;
  // If positive, only this many partitions of each subgraph are taken: those with the most work.
  int max_partitions = 0;
};

tflite::TfLiteDelegatePtr MakeDelegate(std::unique_ptr<BackEnd> back_end, DelegateOptions options);

// The back end of a delegate from MakeDelegate.
BackEnd& BackEndOf(TfLiteDelegate* delegate);

}  // namespace gearbox::graph
