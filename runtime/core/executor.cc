// Prepare and Run both go through the plan in order. Prepare lets each kernel set the shapes of its
// outputs, and marks the nodes that must be deferred to a run (see executor.h).
//
// For each node, Run prepares it if it is deferred and its input shapes have changed, fetches the
// inputs that only a delegate's buffer holds, invokes the kernel, updates the buffer handles of its
// outputs, and frees the dynamic tensors that nothing reads later. Cancellation is checked between
// nodes, since a kernel cannot be interrupted. While either call is in progress the executor is
// busy, which stops a kernel from resizing or entering the subgraph that is calling it.

#include "runtime/core/executor.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/custom_op_scope.h"
#include "base/fork_safety.h"
#include "base/status_macros.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/core/missing_ops.h"
#include "runtime/core/program.h"
#include "runtime/core/subgraph.h"
#include "runtime/kernels/framework/registration.h"
#include "schema/enums_generated.h"

namespace gearbox::core {
namespace {

// The op's name, in memory that outlasts the node.
const char* TagOf(const TfLiteRegistration& registration) {
  if (registration.custom_name != nullptr) return registration.custom_name;
  return tflite::EnumNameBuiltinOperator(
      static_cast<tflite::BuiltinOperator>(registration.builtin_code));
}

bool WantsPropagatedShapes(const TfLiteDelegate* delegate) {
  constexpr int64_t kBoth =
      kTfLiteDelegateFlagsAllowDynamicTensors | kTfLiteDelegateFlagsRequirePropagatedShapes;
  return delegate != nullptr && (delegate->flags & kBoth) == kBoth;
}

std::vector<int> InputShapes(const TfLiteNode& node, const TensorTable& tensors) {
  std::vector<int> shapes;
  for (const int input : AsSpan(node.inputs)) {
    if (input == kTfLiteOptionalTensor) continue;
    const absl::Span<const int> dims = AsSpan(tensors[input].dims);
    shapes.push_back(static_cast<int>(dims.size()));
    shapes.insert(shapes.end(), dims.begin(), dims.end());
  }
  return shapes;
}

int64_t Count(const TfLiteIntArray* tensors, int index) {
  return std::count(AsSpan(tensors).begin(), AsSpan(tensors).end(), index);
}

// Whether a variable's only reader may resize it. Other nodes would be left with its old shape.
bool IsPrivateState(const Graph& graph, int index) {
  int64_t uses = 0;
  for (const auto& [node, registration] : graph.nodes) {
    if (node.delegate == nullptr) uses += Count(node.inputs, index) + Count(node.outputs, index);
  }
  return uses <= 1 && graph.tensors[index].allocation_type != kTfLiteCustom;
}

}  // namespace

Executor::Executor(Subgraph& subgraph, SubgraphContext& context, MemoryPlan& memory)
    : subgraph_(subgraph), context_(context), graph_(subgraph.graph()), memory_(memory) {}

absl::Status Executor::CheckIdle() const {
  if (!busy_) return absl::OkStatus();
  if (fork_depth_ == ForkDepth()) return Invalid("it calls itself");
  return Unavailable("another thread was using the interpreter when this process was forked; ",
                     "build a new one");
}

absl::Status Executor::Prepare() {
  GEARBOX_RETURN_IF_ERROR(CheckIdle());
  busy_ = true;
  fork_depth_ = ForkDepth();
  const absl::Cleanup done = [this] { busy_ = false; };
  failed_delegate_ = nullptr;
  steps_.assign(graph_.plan.size(), {});
  for (size_t position = 0; position < steps_.size(); ++position) {
    const int index = graph_.plan[position];
    steps_[position].deferred = ReadsDynamicTensor(graph_.nodes[index].first);
    if (const TfLiteDelegate* delegate = graph_.nodes[index].first.delegate;
        steps_[position].deferred && subgraph_.delegation().MayChooseAgain(delegate)) {
      failed_delegate_ = delegate;
      return Unsupported(graph_.DescribeNode(index), ": a resize made one of its inputs dynamic");
    }
    GEARBOX_RETURN_IF_ERROR(steps_[position].deferred ? Defer(index)
                                                      : PrepareNode(index, /*running=*/false));
  }
  return absl::OkStatus();
}

bool Executor::ReadsDynamicTensor(const TfLiteNode& node) const {
  const absl::Span<const int> inputs = AsSpan(node.inputs);
  return std::any_of(inputs.begin(), inputs.end(), [this](int input) {
    return input != kTfLiteOptionalTensor &&
           graph_.tensors[input].allocation_type == kTfLiteDynamic;
  });
}

int Executor::FindDynamicTensor() const {
  const auto is_dynamic = [this](int index) {
    return graph_.tensors[index].allocation_type == kTfLiteDynamic;
  };
  for (const int input : graph_.inputs) {
    if (is_dynamic(input)) return input;
  }
  for (const int index : graph_.plan) {
    for (const int output : AsSpan(graph_.nodes[index].first.outputs)) {
      if (is_dynamic(output)) return output;
    }
  }
  return -1;
}

absl::Status Executor::Defer(int node_index) {
  auto& [node, registration] = graph_.nodes[node_index];
  // What is wrong whatever the shapes is better said now than during a run.
  const absl::Status support = kernels::CheckSupport(registration, context_.get(), &node);
  if (!support.ok() && !absl::IsUnimplemented(support)) {
    return At(graph_.DescribeNode(node_index), support);
  }
  for (const int output : AsSpan(node.outputs)) {
    if (graph_.tensors[output].allocation_type == kTfLiteCustom) {
      return Invalid(graph_.tensors.Describe(output),
                     " is dynamic, so it cannot use the app's memory");
    }
    graph_.tensors.SetAllocationType(output, kTfLiteDynamic);
  }
  return absl::OkStatus();
}

absl::Status Executor::PrepareNode(int node_index, bool running) {
  Node& node = graph_.nodes[node_index];
  if (WantsPropagatedShapes(node.first.delegate)) {
    GEARBOX_RETURN_IF_ERROR(PropagateShapes(node.first, running));
  }
  absl::Status status = CallPrepare(node);
  if (status.ok()) return status;
  failed_delegate_ = node.first.delegate;
  return At(graph_.DescribeNode(node_index), status);
}

// Prepares the original nodes of a partition, wired as they were before any delegate edited them.
absl::Status Executor::PropagateShapes(const TfLiteNode& partition_node, bool running) {
  for (const int index : AsSpan(PartitionOf(partition_node).nodes_to_replace)) {
    TfLiteNode& node = graph_.nodes[index].first;
    TfLiteIntArray* const rewired =
        std::exchange(node.inputs, subgraph_.delegation().OriginalInputs(index));
    const absl::Cleanup restore = [&] { node.inputs = rewired; };
    GEARBOX_RETURN_IF_ERROR(!running && ReadsDynamicTensor(node) ? Defer(index)
                                                                 : PrepareNode(index, running));
  }
  return absl::OkStatus();
}

absl::Status Executor::CallKernel(Node& node, decltype(TfLiteRegistration::invoke) function) {
  std::optional<CustomOpScope> scope;
  if (node.second.builtin_code == kTfLiteBuiltinCustom && node.first.delegate == nullptr) {
    scope.emplace();
  }
  node_in_call_ = &node.first;
  const absl::Cleanup done = [this] { node_in_call_ = nullptr; };
  return context_.Call([&] { return function(context_.get(), &node.first); });
}

absl::Status Executor::CallPrepare(Node& node) {
  if (node.second.prepare == nullptr || !HasKernel(node, context_.get())) return absl::OkStatus();
  graph_.tensors.ReserveSpares();
  GEARBOX_RETURN_IF_ERROR(CallKernel(node, node.second.prepare));
  for (const int temporary : AsSpan(node.first.temporaries)) {
    if (temporary != kTfLiteOptionalTensor) {
      GEARBOX_RETURN_IF_ERROR(At("a temporary", graph_.tensors.CheckIndex(temporary)));
    }
  }
  return absl::OkStatus();
}

absl::Status Executor::ResizeForKernel(TfLiteTensor* tensor, IntArrayPtr dims) {
  const int index = graph_.tensors.IndexOf(tensor);
  if (index < 0) return Invalid("the tensor to resize does not belong to this subgraph");
  // A tensor inside a partition has no memory, so its shape is the delegate's business.
  if (in_kernel_invoke_ && tensor->allocation_type != kTfLiteDynamic &&
      tensor->data.raw != nullptr && TfLiteIntArrayEqual(tensor->dims, dims.get()) == 0) {
    return Invalid(graph_.tensors.Describe(index), " is not dynamic, so it cannot change shape ",
                   "during a run");
  }
  if (tensor->is_variable && node_in_call_ != nullptr && Count(node_in_call_->inputs, index) > 0 &&
      TfLiteIntArrayEqual(tensor->dims, dims.get()) == 0 && !IsPrivateState(graph_, index)) {
    return Invalid(graph_.tensors.Describe(index), " is shared with another operand or with the ",
                   "app's memory, so it cannot follow the batch size");
  }
  const absl::Status status = graph_.tensors.Resize(index, std::move(dims));
  return status.ok() ? status : At(graph_.tensors.Describe(index), status);
}

absl::Status Executor::Run() {
  GEARBOX_RETURN_IF_ERROR(CheckIdle());
  busy_ = true;
  fork_depth_ = ForkDepth();
  const absl::Cleanup done = [this] { busy_ = false; };
  const Program& program = subgraph_.program();
  const auto cancelled = [] { return absl::CancelledError("the run was cancelled"); };
  // An empty plan may be the body of an endless loop.
  if (steps_.empty() && program.IsCancelled()) return cancelled();
  for (int position = 0; position < static_cast<int>(steps_.size()); ++position) {
    if (program.IsCancelled()) return cancelled();
    const bool is_profiled = program.profiler != nullptr || program.event_profiler != nullptr;
    GEARBOX_RETURN_IF_ERROR(is_profiled ? RunProfiledStep(position) : RunStep(position));
  }
  return absl::OkStatus();
}

absl::Status Executor::RunProfiledStep(int position) {
  const Program& program = subgraph_.program();
  const int node_index = graph_.plan[position];
  tflite::Profiler* const events = program.event_profiler;
  const uint32_t event =
      events == nullptr ? 0
                        : events->BeginEvent(TagOf(graph_.nodes[node_index].second),
                                             tflite::Profiler::EventType::OPERATOR_INVOKE_EVENT,
                                             node_index, subgraph_.index());
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = RunStep(position);
  const auto duration = std::chrono::steady_clock::now() - start;
  if (events != nullptr) events->EndEvent(event);
  if (status.ok() && program.profiler != nullptr) {
    program.profiler->OnNodeTimed(subgraph_.index(), node_index, duration);
  }
  return status;
}

absl::Status Executor::PrepareDeferred(int node_index, Step& step) {
  const TfLiteNode& node = graph_.nodes[node_index].first;
  std::vector<int> shapes = InputShapes(node, graph_.tensors);
  if (shapes != step.prepared_for) {
    step.prepared_for.reset();
    GEARBOX_RETURN_IF_ERROR(PrepareNode(node_index, /*running=*/true));
    step.prepared_for = std::move(shapes);
  }
  for (const int temporary : AsSpan(node.temporaries)) {
    if (temporary == kTfLiteOptionalTensor) continue;
    GEARBOX_RETURN_IF_ERROR(graph_.tensors.EnsureOwnMemory(temporary));
  }
  return absl::OkStatus();
}

absl::Status Executor::RunStep(int position) {
  const int index = graph_.plan[position];
  Node& node = graph_.nodes[index];
  if (steps_[position].deferred) GEARBOX_RETURN_IF_ERROR(PrepareDeferred(index, steps_[position]));
  absl::Status status = SyncInputs(node.first);
  if (status.ok() && node.second.invoke == nullptr)
    status = Invalid("its kernel cannot be invoked");
  if (status.ok()) {
    graph_.tensors.ReserveSpares();
    in_kernel_invoke_ = true;
    status = CallKernel(node, node.second.invoke);
    in_kernel_invoke_ = false;
  }
  if (status.ok()) status = SyncOutputs(node.first);
  if (!status.ok())
    return absl::IsCancelled(status) ? status : At(graph_.DescribeNode(index), status);
  memory_.ReleaseDynamicTensorsAfter(position);
  return absl::OkStatus();
}

// Makes the inputs readable and the outputs writable.
absl::Status Executor::SyncInputs(const TfLiteNode& node) {
  TensorTable& tensors = graph_.tensors;
  for (const int input : AsSpan(node.inputs)) {
    if (input == kTfLiteOptionalTensor) continue;
    const TfLiteTensor& tensor = tensors[input];
    if (tensor.data_is_stale && (node.delegate == nullptr || tensor.delegate != node.delegate)) {
      GEARBOX_RETURN_IF_ERROR(tensors.CopyFromBufferHandleIfStale(input));
    }
    if (tensor.data.raw == nullptr && tensor.bytes > 0 && !tensor.data_is_stale) {
      return Invalid(tensors.Describe(input), " has no data");
    }
  }
  for (const int output : AsSpan(node.outputs)) {
    if (tensors[output].data.raw == nullptr) {
      GEARBOX_RETURN_IF_ERROR(tensors.EnsureOwnMemory(output));
    }
  }
  return absl::OkStatus();
}

// A buffer handle falls behind when anyone but its delegate writes the tensor.
absl::Status Executor::SyncOutputs(const TfLiteNode& node) {
  for (const int output : AsSpan(node.outputs)) {
    TfLiteTensor& tensor = graph_.tensors[output];
    if (tensor.buffer_handle == kTfLiteNullBufferHandle || tensor.delegate == nullptr ||
        tensor.delegate == node.delegate) {
      continue;
    }
    tensor.data_is_stale = false;
    if (tensor.delegate->CopyToBufferHandle == nullptr) continue;
    GEARBOX_RETURN_IF_ERROR(graph_.tensors.CopyToBufferHandle(output));
  }
  return absl::OkStatus();
}

}  // namespace gearbox::core
