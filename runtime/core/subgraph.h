#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/c/common.h"
#include "runtime/c/views/int_array.h"
#include "runtime/core/delegation.h"
#include "runtime/core/executor.h"
#include "runtime/core/graph.h"
#include "runtime/core/memory_plan.h"
#include "runtime/core/subgraph_context.h"
#include "runtime/subgraph.h"

namespace gearbox::core {

class Program;

struct NodeDefinition {
  absl::Span<const int> inputs;
  absl::Span<const int> outputs;
  absl::Span<const int> intermediates;
  absl::Span<const char> custom_options;  // Borrowed.
  MallocPtr<void> builtin_data;
  TfLiteRegistration registration{};
};

// One graph through its life: built, prepared, given memory, run, resized.
class Subgraph : public tflite::Subgraph {
 public:
  Subgraph(Program& program, int index);
  ~Subgraph();

  static Subgraph& Of(const TfLiteContext* context) {
    return SubgraphContext::From(context).subgraph();
  }

  Program& program() const { return program_; }
  int index() const { return index_; }
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }
  TfLiteContext* context() { return context_.get(); }
  Graph& graph() { return graph_; }
  TensorTable& tensors() { return graph_.tensors; }
  Executor& executor() { return executor_; }
  Delegation& delegation() { return delegation_; }

  // Building. Each fails while a static delegate is applied.
  absl::Status AddTensors(int count);
  // As TensorTable::Define.
  absl::Status DefineTensor(int index, TfLiteTensor description);
  // `list` is one of Graph's inputs, outputs and variables.
  absl::Status SetTensorList(std::vector<int> Graph::* list, std::vector<int> indices);
  absl::Status AddNode(NodeDefinition definition);
  // Checks what no single building step can. Preparing does it too.
  absl::Status CheckStructure();

  absl::Status ResizeInput(int tensor_index, absl::Span<const int> dims);
  absl::Status ResizeInputStrict(int tensor_index, absl::Span<const int> dims);
  absl::Status SetCustomAllocation(int tensor_index, const TfLiteCustomAllocation& allocation);

  // Makes the subgraph ready to run, doing only what is needed. Variables keep their values.
  absl::Status Allocate();
  absl::Status Invoke();
  void ReleaseMemory();
  void ResetVariables();

  // Works out shapes as far as there are kernels, without giving tensors memory.
  absl::Status PrepareShapes();
  // The same after applying waiting delegates. They choose again if one cannot follow a resize, or
  // can take more after it.
  absl::Status PrepareWithDelegates();
  // The plan or a shape has changed, so the subgraph must be prepared again.
  void Invalidate() { state_ = State::kUnprepared; }

  bool is_prepared() const { return state_ >= State::kReleased; }
  bool is_allocated() const { return state_ == State::kAllocated; }
  // The delegate whose kernel made the last Allocate fail, or null.
  const TfLiteDelegate* failed_delegate() const { return executor_.failed_delegate(); }

  // Adds a node without putting it in the plan, and calls its kernel's `init`.
  absl::Status CreateNode(NodeDefinition definition, TfLiteDelegate* delegate);
  void DestroyNodesFrom(size_t first);

 private:
  enum class State {
    kUnprepared,
    kShapesKnown,  // As far as there are kernels.
    kReleased,     // Was allocated, and lacks only its memory.
    kAllocated,
  };

  absl::Status BeginEdit();
  // Names the subgraph in errors, unless it is the primary one.
  absl::Status Located(const absl::Status& status) const;

  Program& program_;
  int index_;
  std::string name_;
  SubgraphContext context_;
  Graph graph_;
  MemoryPlan memory_;
  Executor executor_;
  Delegation delegation_;
  State state_ = State::kUnprepared;
  bool structure_checked_ = false;
  bool variables_initialized_ = false;
};

}  // namespace gearbox::core
