#include "delegates/graph/back_end.h"

#include <algorithm>
#include <mutex>
#include <string>
#include <unordered_set>
#include <utility>

#include "base/fork_safety.h"
#include "base/status_macros.h"
#include "delegates/graph/node_selection.h"
#include "runtime/c/views/host_link.h"

namespace gearbox::graph {
namespace {

struct Delegate {
  TfLiteDelegate abi;
  std::unique_ptr<BackEnd> back_end;
  DelegateOptions options;

  // Held while the delegate is applied, since interpreters on several threads may share it. The
  // members below carry that application to its kernels' `init`.
  PerProcess<std::mutex> mutex;
  std::shared_ptr<const Graph> graph;
  std::shared_ptr<Compiler> compiler;
};

struct Kernel {
  std::shared_ptr<Compiler> compiler;
  std::unique_ptr<PartitionKernel> partition;  // Null if there is nothing to compute.
};

Delegate& Unwrap(TfLiteDelegate* delegate) { return *static_cast<Delegate*>(delegate->data_); }

Partition LivePartition(const std::shared_ptr<const Graph>& graph,
                        const TfLiteDelegateParams& params) {
  Partition partition{graph};
  for (const int output : AsSpan(params.output_tensors)) {
    if (!graph->value(output).is_constant()) partition.outputs.push_back(output);
  }
  std::unordered_set<int> needed(partition.outputs.begin(), partition.outputs.end());
  const auto is_needed = [&needed](int tensor) { return needed.count(tensor) != 0; };
  const auto is_variable = [&graph](int tensor) {
    return tensor != kTfLiteOptionalTensor && graph->value(tensor).is_variable();
  };
  const absl::Span<const int> indices = AsSpan(params.nodes_to_replace);
  for (auto index = indices.rbegin(); index != indices.rend(); ++index) {
    const Node& node = graph->node(*index);
    const std::vector<int>& outputs = node.output_indices();
    const std::vector<int>& inputs = node.input_indices();
    if (node.is_folded() || (std::none_of(outputs.begin(), outputs.end(), is_needed) &&
                             std::none_of(inputs.begin(), inputs.end(), is_variable))) {
      continue;
    }
    needed.insert(inputs.begin(), inputs.end());
    partition.nodes.push_back(&node);
  }
  std::reverse(partition.nodes.begin(), partition.nodes.end());
  for (const int input : AsSpan(params.input_tensors)) {
    if (input != kTfLiteOptionalTensor && is_needed(input) && !graph->value(input).is_constant()) {
      partition.inputs.push_back(input);
    }
  }
  return partition;
}

void* InitKernel(TfLiteContext* /*context*/, const char* buffer, size_t /*length*/) {
  const auto& params = *reinterpret_cast<const TfLiteDelegateParams*>(buffer);
  const Delegate& delegate = Unwrap(params.delegate);
  Partition partition = LivePartition(delegate.graph, params);
  auto* kernel = new Kernel{delegate.compiler};
  if (!partition.nodes.empty()) {
    kernel->partition = delegate.compiler->CreateKernel(std::move(partition));
  }
  return kernel;
}

void FreeKernel(TfLiteContext* /*context*/, void* kernel) { delete static_cast<Kernel*>(kernel); }

// As after a resize to a batch of 0. The kernel then keeps its plan and weights for the next shape.
bool HasOnlyEmptyOutputs(const TfLiteContext& context, const TfLiteNode& node) {
  const absl::Span<const int> outputs = AsSpan(node.outputs);
  return !outputs.empty() && std::all_of(outputs.begin(), outputs.end(), [&context](int index) {
    const TensorView output(&context.tensors[index]);
    return !output.is_dynamic() && output.elements() == 0;
  });
}

template <absl::Status (PartitionKernel::*kStep)()>
TfLiteStatus CallKernel(TfLiteContext* context, TfLiteNode* node) {
  PartitionKernel* partition = static_cast<Kernel*>(node->user_data)->partition.get();
  if (partition == nullptr || HasOnlyEmptyOutputs(*context, *node)) return kTfLiteOk;
  return ReportStatus(context, (partition->*kStep)());
}

absl::Status Apply(TfLiteContext* context, Delegate& delegate) {
  const auto graph = std::make_shared<Graph>(context);
  GEARBOX_RETURN_IF_ERROR(graph->ReadPlan());
  delegate.graph = graph;
  GEARBOX_ASSIGN_OR_RETURN(delegate.compiler, delegate.back_end->NewCompiler(context));
  GEARBOX_ASSIGN_OR_RETURN(Selection selection,
                           SelectNodes(*graph, *delegate.compiler, delegate.options));
  if (!selection.unfit.empty()) {
    RequestReview(context,
                  [graph, compiler = delegate.compiler, unfit = std::move(selection.unfit)] {
                    return AnyFits(*graph, *compiler, unfit);
                  });
  }
  TfLiteRegistration registration = {InitKernel, FreeKernel, CallKernel<&PartitionKernel::Prepare>,
                                     CallKernel<&PartitionKernel::Invoke>};
  registration.builtin_code = kTfLiteBuiltinDelegate;
  registration.custom_name = delegate.options.name;
  registration.version = 1;
  if (context->ReplaceNodeSubsetsWithDelegateKernels(context, registration,
                                                     MakeIntArray(selection.chosen).get(),
                                                     &delegate.abi) != kTfLiteOk) {
    return absl::InternalError("the host could not hand over the nodes");
  }
  return absl::OkStatus();
}

TfLiteStatus PrepareDelegate(TfLiteContext* context, TfLiteDelegate* abi) {
  Delegate& delegate = Unwrap(abi);
  const std::lock_guard<std::mutex> lock(delegate.mutex.get());
  const absl::Status status = Apply(context, delegate);
  delegate.graph.reset();
  delegate.compiler.reset();
  return ReportStatus(context, At(delegate.options.name, status));
}

}  // namespace

tflite::TfLiteDelegatePtr MakeDelegate(std::unique_ptr<BackEnd> back_end, DelegateOptions options) {
  auto* delegate = new Delegate{{}, std::move(back_end), std::move(options)};
  delegate->abi.data_ = delegate;
  delegate->abi.Prepare = PrepareDelegate;
  if (delegate->options.follows_resizes) {
    delegate->abi.flags = kGearboxDelegateFlagsChooseFromPreparedGraph |
                          kTfLiteDelegateFlagsAllowDynamicTensors |
                          kTfLiteDelegateFlagsRequirePropagatedShapes;
  }
  return {&delegate->abi, [](TfLiteDelegate* abi) { delete &Unwrap(abi); }};
}

BackEnd& BackEndOf(TfLiteDelegate* delegate) { return *Unwrap(delegate).back_end; }

}  // namespace gearbox::graph
