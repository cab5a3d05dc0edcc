#include "delegates/testing/fault_plugin.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "delegates/testing/fault.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/views/op_name.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox {
namespace faults {
namespace {

struct Delegate {
  TfLiteDelegate abi;
  Fault fault;
};

const Fault& FaultOf(const TfLiteDelegate* abi) {
  return static_cast<const Delegate*>(abi->data_)->fault;
}

TfLiteStatus Planted(TfLiteContext* context) {
  context->ReportError(context, "a planted fault");
  return kTfLiteError;
}

struct HostNode {
  HostNode(TfLiteContext* context, int index) {
    context->GetNodeAndRegistration(context, index, &node, &kernel);
  }

  bool CanBeTaken(const TfLiteContext* context) const {
    const auto is_dynamic = [context](int index) {
      return index >= 0 && context->tensors[index].allocation_type == kTfLiteDynamic;
    };
    const absl::Span<const int> inputs = AsSpan(node->inputs);
    const absl::Span<const int> outputs = AsSpan(node->outputs);
    return node->delegate == nullptr && kernel->invoke != nullptr &&
           std::none_of(inputs.begin(), inputs.end(), is_dynamic) &&
           std::none_of(outputs.begin(), outputs.end(), is_dynamic);
  }

  TfLiteNode* node = nullptr;
  TfLiteRegistration* kernel = nullptr;
};

// Leaves integers that may be indices alone, so that a lie does not become an error.
void Falsify(TensorView tensor, Kind kind) {
  if (tensor.type() == kTfLiteFloat32) {
    for (float& value : absl::MakeSpan(tensor.data<float>(), tensor.elements())) {
      value = kind == Kind::kNan ? NAN : value + std::copysign(1 + std::abs(value) / 2, value);
    }
  } else if (tensor.is_quantized()) {
    for (uint8_t& byte : absl::MakeSpan(tensor.data<uint8_t>(), tensor.bytes())) byte ^= 0x55;
  }
}

class Kernel {
 public:
  explicit Kernel(const TfLiteDelegateParams& params)
      : fault_(FaultOf(params.delegate)),
        nodes_(AsSpan(params.nodes_to_replace).begin(), AsSpan(params.nodes_to_replace).end()) {}

  // The host has prepared the original nodes. What passes between them becomes temporaries.
  TfLiteStatus Prepare(TfLiteContext* context, TfLiteNode* partition) {
    std::set<int> inner;
    for (const int index : nodes_) {
      const HostNode host(context, index);
      if (!host.CanBeTaken(context)) return kTfLiteError;
      for (const TfLiteIntArray* tensors : {host.node->outputs, host.node->temporaries}) {
        inner.insert(AsSpan(tensors).begin(), AsSpan(tensors).end());
      }
    }
    for (const int output : AsSpan(partition->outputs)) inner.erase(output);
    TfLiteIntArrayFree(std::exchange(partition->temporaries, MakeIntArray(inner).release()));

    size_t input_bytes = 0;
    for (const int input : AsSpan(partition->inputs)) {
      if (input >= 0) input_bytes += context->tensors[input].bytes;
    }
    const bool resized =
        std::exchange(input_bytes_, input_bytes).value_or(input_bytes) != input_bytes;
    return fault_.Pass(resized ? Stage::kResize : Stage::kAllocate) ? kTfLiteOk : Planted(context);
  }

  TfLiteStatus Invoke(TfLiteContext* context, const TfLiteNode* partition) {
    const bool strikes = ++runs_ >= fault_.from_run && HasTrigger(context, partition);
    const bool lies = strikes && (fault_.kind == Kind::kLie || fault_.kind == Kind::kNan);
    for (const int index : nodes_) {
      const HostNode host(context, index);
      TF_LITE_ENSURE_STATUS(host.kernel->invoke(context, host.node));
      if (lies && OpName(*host.kernel) == fault_.op) FalsifyAll(context, host.node->outputs);
    }
    if (lies && fault_.op.empty()) FalsifyAll(context, partition->outputs);
    if (!strikes || fault_.Pass(Stage::kRun)) return kTfLiteOk;
    // The worst that a failure can leave behind: variables have moved on, and inputs are spoilt.
    FalsifyAll(context, partition->inputs);
    FalsifyAll(context, partition->outputs);
    return Planted(context);
  }

 private:
  bool HasTrigger(TfLiteContext* context, const TfLiteNode* partition) const {
    bool is_large = fault_.size_above < 0;
    bool is_high = !fault_.input_above;
    for (const int input : AsSpan(partition->inputs)) {
      const TensorView tensor(input < 0 ? nullptr : &context->tensors[input]);
      if (!tensor.present() || tensor.is_constant()) continue;
      is_large |= tensor.elements() > fault_.size_above;
      if (is_high || tensor.type() != kTfLiteFloat32) continue;
      is_high = std::any_of(tensor.data<float>(), tensor.data<float>() + tensor.elements(),
                            [this](float value) { return value > *fault_.input_above; });
    }
    return is_large && is_high;
  }

  void FalsifyAll(TfLiteContext* context, const TfLiteIntArray* tensors) const {
    for (const int index : AsSpan(tensors)) {
      const TensorView tensor(index < 0 ? nullptr : &context->tensors[index]);
      if (tensor.present() && !tensor.is_known_early()) Falsify(tensor, fault_.kind);
    }
  }

  const Fault& fault_;
  std::vector<int> nodes_;
  std::optional<size_t> input_bytes_;
  int64_t runs_ = 0;
};

TfLiteStatus Apply(TfLiteContext* context, TfLiteDelegate* abi) {
  if (!FaultOf(abi).Pass(Stage::kApply)) return Planted(context);
  if (FaultOf(abi).kind == Kind::kIdle) return kTfLiteOk;
  TfLiteIntArray* plan = nullptr;
  TF_LITE_ENSURE_STATUS(context->GetExecutionPlan(context, &plan));
  std::vector<int> taken;
  for (const int index : AsSpan(plan)) {
    if (HostNode(context, index).CanBeTaken(context)) taken.push_back(index);
  }
  TfLiteRegistration kernel = {};
  kernel.init = [](TfLiteContext*, const char* params, size_t) -> void* {
    return new Kernel(*reinterpret_cast<const TfLiteDelegateParams*>(params));
  };
  kernel.free = [](TfLiteContext*, void* self) { delete static_cast<Kernel*>(self); };
  kernel.prepare = [](TfLiteContext* host, TfLiteNode* node) {
    return static_cast<Kernel*>(node->user_data)->Prepare(host, node);
  };
  kernel.invoke = [](TfLiteContext* host, TfLiteNode* node) {
    return static_cast<Kernel*>(node->user_data)->Invoke(host, node);
  };
  kernel.builtin_code = kTfLiteBuiltinDelegate;
  kernel.custom_name = "FaultPlugin";
  return context->ReplaceNodeSubsetsWithDelegateKernels(context, kernel, MakeIntArray(taken).get(),
                                                        abi);
}

class Plugin : public PluginRegistry::Plugin {
 public:
  explicit Plugin(absl::StatusOr<Fault> fault) : fault_(std::move(fault)) {}

  tflite::TfLiteDelegatePtr Create() override {
    if (!fault_.ok() || !fault_->Pass(Stage::kCreate)) return NullDelegate();
    auto* delegate = new Delegate{{}, *fault_};
    delegate->abi.data_ = delegate;
    delegate->abi.Prepare = Apply;
    // A delegate that chooses again after a failed resize would hide that fault.
    delegate->abi.flags =
        kTfLiteDelegateFlagsAllowDynamicTensors | kTfLiteDelegateFlagsRequirePropagatedShapes |
        (fault_->stage == Stage::kResize ? 0 : kGearboxDelegateFlagsChooseFromPreparedGraph);
    return {&delegate->abi, [](TfLiteDelegate* abi) {
              FaultOf(abi).Pass(Stage::kTeardown);
              delete static_cast<Delegate*>(abi->data_);
            }};
  }
  absl::Status CreateStatus() const override {
    return fault_.ok() ? Invalid("a planted fault") : fault_.status();
  }
  int GetDelegateErrno(TfLiteDelegate* /*from_delegate*/) override { return 0; }

 private:
  absl::StatusOr<Fault> fault_;
};

}  // namespace
}  // namespace faults

std::unique_ptr<PluginRegistry::Plugin> MakeFaultPlugin(
    const std::map<std::string, std::string>& options) {
  return std::make_unique<faults::Plugin>(faults::Fault::Parse(options));
}

void RegisterFaultPlugin() {
  [[maybe_unused]] static const bool kRegistered = PluginRegistry::Global().Register(
      "FaultPlugin", [](const tflite::TFLiteSettings& /*settings*/, const PluginContext& context) {
        return MakeFaultPlugin(context.options);
      });
}

namespace {

[[maybe_unused]] const bool kRegisteredBeforeMain = (RegisterFaultPlugin(), true);

}  // namespace
}  // namespace gearbox
