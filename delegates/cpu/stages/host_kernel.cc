// The host has prepared the kernel for the node's original tensors, which have no memory while the
// delegate holds the node. For the length of the call, the stage points them at the plan's buffers.

#include "delegates/cpu/stages/host_kernel.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "compute/thread_pool.h"
#include "delegates/cpu/layers/image.h"
#include "delegates/graph/op_requirements.h"
#include "runtime/c/views/op_name.h"

namespace gearbox::cpu {
namespace {

class HostKernelCall : public Stage {
 public:
  HostKernelCall(const graph::Node& node, Operands& operands)
      : context_(node.graph().context()), host_(node.host()) {
    name = OpName(*host_.kernel);
    const absl::Span<const int> inputs = AsSpan(host_.node->inputs);
    for (int position = 0; position < node.input_count(); ++position) {
      const int tensor = inputs[position];
      if (tensor == kTfLiteOptionalTensor || TensorView(&context_->tensors[tensor]).is_constant() ||
          std::find(inputs.begin(), inputs.end(), tensor) - inputs.begin() < position) {
        continue;
      }
      loans_.push_back({tensor, operands.Read(node.input(position))});
    }
    loans_.push_back({host_.node->outputs->data[0], operands.Write(node.output())});
    for (const int tensor : AsSpan(host_.node->temporaries)) {
      loans_.push_back({tensor, nullptr, scratch_bytes});
      scratch_bytes += AlignedWithSlack(context_->tensors[tensor].bytes);
    }
  }

  absl::Status Run(int /*task*/, bool /*resumes*/, char* scratch) override {
    for (Loan& loan : loans_) {
      char* data = loan.buffer != nullptr ? loan.buffer->data : scratch + loan.offset;
      loan.own_data = std::exchange(context_->tensors[loan.tensor].data.raw, data);
    }
    // A comparison with zero must come out as it would outside the partition.
    const compute::KeepDenormals as_usual;
    const TfLiteStatus status = host_.kernel->invoke(context_, host_.node);
    for (const Loan& loan : loans_) context_->tensors[loan.tensor].data.raw = loan.own_data;
    return status == kTfLiteOk ? absl::OkStatus() : Invalid(name, " failed");
  }

 private:
  struct Loan {
    int tensor;
    const Buffer* buffer;  // Null for a part of the scratch,
    size_t offset = 0;     // which begins here.
    char* own_data = nullptr;
  };

  TfLiteContext* context_;
  graph::HostNode host_;
  std::vector<Loan> loans_;
};

bool IsWrittenInEachRun(const TfLiteTensor& tensor) {
  return tensor.allocation_type == kTfLiteArenaRw || tensor.allocation_type == kTfLiteCustom;
}

// Whether a rewrite has left an operand as the kernel was prepared for.
bool StandsFor(graph::Value now, int index, TfLiteContext& context) {
  if (now.index() == index) return true;
  if (!now.present() || index == kTfLiteOptionalTensor) return false;
  const TensorView original(&context.tensors[index]);
  return !original.is_constant() && now.shape() == original.shape() &&
         SameTypeAndQuantization(now, original);
}

}  // namespace

bool IsAuxiliary(const graph::Node& node, bool has_provider) {
  switch (node.code()) {
    case kTfLiteBuiltinBroadcastTo:
    case kTfLiteBuiltinCast:
    case kTfLiteBuiltinCos:
    case kTfLiteBuiltinDynamicUpdateSlice:
    case kTfLiteBuiltinEmbeddingLookup:
    case kTfLiteBuiltinEqual:
    case kTfLiteBuiltinGather:
    case kTfLiteBuiltinGatherNd:
    case kTfLiteBuiltinGreater:
    case kTfLiteBuiltinGreaterEqual:
    case kTfLiteBuiltinLess:
    case kTfLiteBuiltinLessEqual:
    case kTfLiteBuiltinNotEqual:
    case kTfLiteBuiltinSelect:
    case kTfLiteBuiltinSelectV2:
    case kTfLiteBuiltinSin:
    case kTfLiteBuiltinStablehloScatter:
    case kTfLiteBuiltinTile:
      return true;
    case kTfLiteBuiltinBatchToSpaceNd:
    case kTfLiteBuiltinSpaceToBatchNd:
      if (node.output().rank() == 3) return true;
      break;
    case kTfLiteBuiltinAbs:
    case kTfLiteBuiltinAdd:
    case kTfLiteBuiltinBatchMatmul:
    case kTfLiteBuiltinConcatenation:
    case kTfLiteBuiltinDequantize:
    case kTfLiteBuiltinDiv:
    case kTfLiteBuiltinElu:
    case kTfLiteBuiltinExp:
    case kTfLiteBuiltinGelu:
    case kTfLiteBuiltinHardSwish:
    case kTfLiteBuiltinLeakyRelu:
    case kTfLiteBuiltinLogistic:
    case kTfLiteBuiltinMaximum:
    case kTfLiteBuiltinMean:
    case kTfLiteBuiltinMinimum:
    case kTfLiteBuiltinMul:
    case kTfLiteBuiltinNeg:
    case kTfLiteBuiltinPow:
    case kTfLiteBuiltinQuantize:
    case kTfLiteBuiltinRelu:
    case kTfLiteBuiltinRelu6:
    case kTfLiteBuiltinRsqrt:
    case kTfLiteBuiltinSoftmax:
    case kTfLiteBuiltinSqrt:
    case kTfLiteBuiltinSquaredDifference:
    case kTfLiteBuiltinSub:
    case kTfLiteBuiltinTanh:
      if (!has_provider && IsFloatsOrBytes(node.output())) return true;
      break;
    case kTfLiteBuiltinCustom:
      return false;
    default:
      break;
  }
  constexpr TypeSet kIndices = {kTfLiteBool, kTfLiteInt32, kTfLiteInt64};
  const graph::Value main = graph::MainOperand(node);
  const bool has_effects = node.host().node != nullptr && node.host().node->might_have_side_effect;
  return !has_effects && node.output_count() == 1 && main.present() &&
         kIndices.contains(main.type()) && kIndices.contains(node.output().type());
}

bool CanCallHostKernel(const graph::Node& node) {
  const TfLiteNode* original = node.host().node;
  if (original == nullptr || node.host().kernel->invoke == nullptr || node.output_count() != 1 ||
      original->inputs->size != node.input_count()) {
    return false;
  }
  TfLiteContext& context = *node.graph().context();
  const absl::Span<const int> inputs = AsSpan(original->inputs);
  for (int position = 0; position < node.input_count(); ++position) {
    const graph::Value input = node.input(position);
    const auto first = std::find(inputs.begin(), inputs.end(), inputs[position]) - inputs.begin();
    if (!StandsFor(input, inputs[position], context) ||
        input.index() != node.input_indices()[first] ||
        (input.present() && BitsPerElement(input.type()) == 0)) {
      return false;
    }
  }
  const int output = original->outputs->data[0];
  const absl::Span<const int> temporaries = AsSpan(original->temporaries);
  return StandsFor(node.output(), output, context) && IsWrittenInEachRun(context.tensors[output]) &&
         std::all_of(temporaries.begin(), temporaries.end(), [&context](int index) {
           return index >= 0 && IsWrittenInEachRun(context.tensors[index]);
         });
}

std::unique_ptr<Stage> MakeHostKernelCall(const graph::Node& node, Operands& operands) {
  return std::make_unique<HostKernelCall>(node, operands);
}

}  // namespace gearbox::cpu
