#include "tests/support/toy_delegate.h"

#include <algorithm>
#include <utility>

#include "runtime/c/builtin_ops.h"
#include "runtime/c/views/int_array.h"

namespace gearbox::testing {
namespace {

ToyDelegate& Owner(const TfLiteDelegate* abi) { return *static_cast<ToyDelegate*>(abi->data_); }

std::pair<TfLiteNode*, int> NodeAndCode(TfLiteContext* context, int index) {
  TfLiteNode* node = nullptr;
  TfLiteRegistration* registration = nullptr;
  context->GetNodeAndRegistration(context, index, &node, &registration);
  return {node, registration->builtin_code};
}

void RewirePastDequantize(TfLiteContext* context) {
  TfLiteIntArray* plan = nullptr;
  context->GetExecutionPlan(context, &plan);
  std::map<int, int> sources;
  for (const int index : AsSpan(plan)) {
    const auto [node, code] = NodeAndCode(context, index);
    for (int& input : absl::MakeSpan(node->inputs->data, node->inputs->size)) {
      if (sources.count(input) != 0) input = sources[input];
    }
    if (code == kTfLiteBuiltinDequantize) sources[node->outputs->data[0]] = node->inputs->data[0];
  }
}

}  // namespace

struct ToyDelegate::Kernel {
  struct Step {
    int a, b, output;
    float sign;
  };

  static void* Init(TfLiteContext* context, const char* buffer, size_t /*length*/) {
    const auto& params = *reinterpret_cast<const TfLiteDelegateParams*>(buffer);
    ToyDelegate& owner = Owner(params.delegate);
    if (owner.fault == Fault::kKernelInit) return TfLiteKernelInitFailed();
    auto* kernel = new Kernel{owner};
    for (const int index : AsSpan(params.nodes_to_replace)) {
      const auto [node, code] = NodeAndCode(context, index);
      kernel->steps.push_back({node->inputs->data[0], node->inputs->data[node->inputs->size - 1],
                               node->outputs->data[0], code == kTfLiteBuiltinSub ? -1.0F : 1.0F});
    }
    ++owner.live_kernels;
    return kernel;
  }

  static void Free(TfLiteContext* /*context*/, void* kernel) {
    --static_cast<Kernel*>(kernel)->owner.live_kernels;
    delete static_cast<Kernel*>(kernel);
  }

  static TfLiteStatus Prepare(TfLiteContext* context, TfLiteNode* node) {
    Kernel& kernel = *static_cast<Kernel*>(node->user_data);
    ToyDelegate& owner = kernel.owner;
    ++owner.kernel_prepares;
    const absl::Span<const int> seen = AsSpan(context->tensors[kernel.steps[0].output].dims);
    owner.output_dims_seen.assign(seen.begin(), seen.end());
    if (owner.fault == Fault::kKernelPrepare) {
      context->ReportError(context, "planted fault in prepare");
      return kTfLiteError;
    }
    if (owner.fault != Fault::kMakesOutputsDynamic) return kernel.SetShapes(context);
    for (const int output : AsSpan(node->outputs)) {
      TfLiteTensorDataFree(&context->tensors[output]);
      context->tensors[output].allocation_type = kTfLiteDynamic;
    }
    return kTfLiteOk;
  }

  static TfLiteStatus Invoke(TfLiteContext* context, TfLiteNode* node) {
    Kernel& kernel = *static_cast<Kernel*>(node->user_data);
    ++kernel.owner.kernel_invokes;
    if (kernel.owner.fault == Fault::kInvoke) {
      // A faulty driver may also have scribbled on what it was lent.
      for (const int input : AsSpan(node->inputs)) {
        const TfLiteTensor& tensor = context->tensors[input];
        if (tensor.allocation_type != kTfLiteMmapRo)
          std::fill_n(tensor.data.raw, tensor.bytes, 0x55);
      }
      context->ReportError(context, "planted fault in invoke");
      return kTfLiteError;
    }
    TF_LITE_ENSURE_STATUS(kernel.SetShapes(context));
    kernel.Compute(context, *node);
    return kTfLiteOk;
  }

  TfLiteStatus SetShapes(TfLiteContext* context) const {
    for (const Step& step : steps) {
      TF_LITE_ENSURE_STATUS(
          context->ResizeTensor(context, &context->tensors[step.output],
                                TfLiteIntArrayCopy(context->tensors[step.a].dims)));
    }
    return kTfLiteOk;
  }

  bool HasOwnHandle(const TfLiteTensor& tensor) const {
    return tensor.buffer_handle != kTfLiteNullBufferHandle && tensor.delegate == owner.get();
  }

  void Compute(TfLiteContext* context, const TfLiteNode& node) const {
    std::map<int, std::vector<float>> values;
    for (const int input : AsSpan(node.inputs)) {
      const TfLiteTensor& tensor = context->tensors[input];
      values[input] = HasOwnHandle(tensor)
                          ? owner.buffers[tensor.buffer_handle]
                          : std::vector<float>(tensor.data.f, tensor.data.f + tensor.bytes / 4);
    }
    for (const Step& step : steps) {
      std::vector<float>& result = values[step.output] = values[step.a];
      for (size_t index = 0; index < result.size(); ++index) {
        result[index] += step.sign * values[step.b].at(index);
      }
    }
    for (const int output : AsSpan(node.outputs)) {
      TfLiteTensor& tensor = context->tensors[output];
      tensor.data_is_stale = HasOwnHandle(tensor);
      if (tensor.data_is_stale) {
        owner.buffers[tensor.buffer_handle] = values[output];
      } else {
        std::copy(values[output].begin(), values[output].end(), tensor.data.f);
      }
    }
  }

  ToyDelegate& owner;
  std::vector<Step> steps;
};

ToyDelegate::ToyDelegate(int64_t flags, std::vector<int> nodes)
    : abi_(TfLiteDelegateCreate()), nodes_(std::move(nodes)) {
  abi_.data_ = this;
  abi_.flags = flags;
  abi_.Prepare = [](TfLiteContext* context, TfLiteDelegate* abi) {
    return Owner(abi).Apply(context);
  };
  abi_.CopyFromBufferHandle = [](TfLiteContext*, TfLiteDelegate* abi, int handle,
                                 TfLiteTensor* to) {
    const std::vector<float>& buffer = Owner(abi).buffers[handle];
    if (buffer.size() * sizeof(float) != to->bytes) return kTfLiteError;
    std::copy(buffer.begin(), buffer.end(), to->data.f);
    return kTfLiteOk;
  };
  abi_.CopyToBufferHandle = [](TfLiteContext*, TfLiteDelegate* abi, int handle,
                               TfLiteTensor* from) {
    const size_t count = from->bytes / sizeof(float);
    Owner(abi).buffers[handle].assign(from->data.f, from->data.f + count);
    return kTfLiteOk;
  };
  abi_.FreeBufferHandle = [](TfLiteContext*, TfLiteDelegate* abi, TfLiteBufferHandle* handle) {
    Owner(abi).buffers.erase(*handle);
  };
}

std::vector<int> ToyDelegate::Choose(TfLiteContext* context) const {
  TfLiteIntArray* plan = nullptr;
  context->GetExecutionPlan(context, &plan);
  const absl::Span<const int> planned = AsSpan(plan);
  std::vector<int> wanted;
  // Named nodes are asked for even if another delegate has them, but not in a smaller subgraph.
  for (const int index : nodes_) {
    if (index <= *std::max_element(planned.begin(), planned.end())) wanted.push_back(index);
  }
  for (const int index : nodes_.empty() ? planned : absl::Span<const int>()) {
    const int code = NodeAndCode(context, index).second;
    if (code == kTfLiteBuiltinAdd || code == kTfLiteBuiltinSub) wanted.push_back(index);
  }
  if (min_partition_size == 1) return wanted;
  TfLiteDelegateParams* partitions = nullptr;
  int count = 0;
  context->PreviewDelegatePartitioning(context, MakeIntArray(wanted).get(), &partitions, &count);
  std::vector<int> chosen;
  for (const TfLiteDelegateParams& partition : absl::MakeSpan(partitions, count)) {
    const absl::Span<const int> members = AsSpan(partition.nodes_to_replace);
    if (static_cast<int>(members.size()) < min_partition_size) continue;
    chosen.insert(chosen.end(), members.begin(), members.end());
  }
  return chosen;
}

TfLiteStatus ToyDelegate::Apply(TfLiteContext* context) {
  ++times_applied;
  if (rewires) RewirePastDequantize(context);
  TfLiteRegistration kernel = {Kernel::Init, Kernel::Free, Kernel::Prepare, Kernel::Invoke};
  kernel.custom_name = "Toy";
  TF_LITE_ENSURE_STATUS(context->ReplaceNodeSubsetsWithDelegateKernels(
      context, kernel, MakeIntArray(Choose(context)).get(), &abi_));
  // Late, so that there is something to undo.
  return fault == Fault::kPrepare ? kTfLiteError : kTfLiteOk;
}

}  // namespace gearbox::testing
