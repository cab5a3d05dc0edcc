// Layers assume that their operands are well formed, and these checks establish that. They do not
// trust shapes to agree, because LiteRT checks a node only after a delegate has chosen it. Whether
// a kernel exists is then answered by making the layer, which reads no filter.

#include "delegates/cpu/layers/support.h"

#include <algorithm>
#include <cmath>

#include "base/status_macros.h"
#include "delegates/cpu/layers/epilogue.h"
#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/layers/weights.h"
#include "delegates/cpu/stages/batch_product.h"
#include "delegates/cpu/stages/concatenation.h"
#include "delegates/cpu/stages/copies.h"
#include "delegates/cpu/stages/reduction.h"
#include "delegates/graph/op_requirements.h"
#include "delegates/graph/options.h"

namespace gearbox::cpu {
namespace {

constexpr TypeSet kTypes = {kTfLiteFloat32, kTfLiteInt8, kTfLiteUInt8};

absl::Status Require(bool condition, const char* reason) {
  return condition ? absl::OkStatus() : Unsupported(reason);
}

absl::Status CheckData(graph::Value value, TypeSet types) {
  if (!types.contains(value.type())) {
    return Unsupported("an operand is ", TypeName(value.type()), " (supported: ", types.ToString(),
                       ")");
  }
  GEARBOX_RETURN_IF_ERROR(Require(value.elements() > 0, "an operand is empty"));
  return Require(value.type() == kTfLiteFloat32 ||
                     (!value.is_per_channel() && std::isnormal(value.scale()) && value.scale() > 0),
                 "an 8-bit operand does not have exactly one positive scale");
}

absl::Status CheckQuantizedFilter(const graph::Node& node, int channel_axis) {
  const graph::Value input = graph::MainOperand(node);
  const graph::Value filter = node.input(1);
  const bool is_signed = filter.type() == kTfLiteInt8;
  GEARBOX_RETURN_IF_ERROR(
      Require(filter.is_quantized() && filter.blockwise() == nullptr &&
                  (!filter.is_per_channel() ||
                   (is_signed && filter.quantized_axis() == channel_axis &&
                    filter.scales().size() == static_cast<size_t>(filter.dim(channel_axis)))),
              "its weights have neither one scale nor, as int8, one for each output channel"));
  GEARBOX_RETURN_IF_ERROR(
      Require(!is_signed || graph::IsSymmetric(filter), "its signed weights have a zero point"));
  if (input.type() == kTfLiteFloat32) return absl::OkStatus();
  const auto fits = [&](float scale) {
    const float rescale = input.scale() * scale / node.output().scale();
    return rescale >= 0 && rescale < 256;
  };
  return Require(std::all_of(filter.scales().begin(), filter.scales().end(), fits),
                 "its scales are too far apart");
}

absl::Status CheckWeights(const graph::Node& node, int rank, int channel_axis) {
  const graph::Value filter = node.input(1);
  const graph::Value bias = graph::BiasOf(node);
  const TfLiteType type = graph::MainOperand(node).type();
  const bool is_float = type == kTfLiteFloat32;
  GEARBOX_RETURN_IF_ERROR(Require(filter.is_constant(), "its weights are not constant"));
  if (filter.type() != type && !(is_float && filter.type() == kTfLiteInt8)) {
    return Unsupported("its weights are ", TypeName(filter.type()), " and its input is ",
                       TypeName(type));
  }
  const int64_t channels = node.output().shape().last();
  GEARBOX_RETURN_IF_ERROR(Require(
      filter.rank() == rank && filter.elements() > 0 && filter.dim(channel_axis) == channels,
      "its weights do not match its output"));
  GEARBOX_RETURN_IF_ERROR(
      Require(!bias.present() || (bias.is_constant() && bias.elements() == channels &&
                                  bias.type() == (is_float ? kTfLiteFloat32 : kTfLiteInt32)),
              "its bias is not one constant float32 or int32 for each channel"));
  if (filter.type() == kTfLiteFloat32) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(CheckQuantizedFilter(node, channel_axis));
  return Require(!graph::BiasMayOverflow(node) || !OutputScaling(node).is_distorted,
                 "its bias is so large that a 32-bit sum may overflow");
}

absl::Status CheckImages(const graph::Node& node) {
  const graph::Value input = graph::MainOperand(node);
  return Require(
      input.rank() == 4 && node.output().rank() == 4 && input.dim(0) == node.output().dim(0),
      "it is not on 4-D images");
}

absl::Status CheckConvolution(const graph::Node& node) {
  const bool is_depthwise = node.code() == kTfLiteBuiltinDepthwiseConv2d;
  GEARBOX_RETURN_IF_ERROR(CheckImages(node));
  GEARBOX_RETURN_IF_ERROR(CheckWeights(node, 4, is_depthwise ? 3 : 0));
  GEARBOX_RETURN_IF_ERROR(
      Require(!is_depthwise || node.input(1).dim(0) == 1, "its filter does not match its input"));
  GEARBOX_ASSIGN_OR_RETURN(const auto window, graph::ConvolutionWindow(node));
  // Kernels compute positions in 32 bits.
  for (const WindowAxis& axis : window) {
    GEARBOX_RETURN_IF_ERROR(Require(std::max({axis.filter, axis.stride, axis.dilation}) <= 4096,
                                    "a side of its window, a stride or a dilation is over 4096"));
  }
  return absl::OkStatus();
}

absl::Status CheckTransposedConvolution(const graph::Node& node) {
  GEARBOX_RETURN_IF_ERROR(CheckImages(node));
  GEARBOX_RETURN_IF_ERROR(CheckWeights(node, 4, 0));
  GEARBOX_RETURN_IF_ERROR(Require(node.input(1).dim(3) == graph::MainOperand(node).dim(3),
                                  "it has groups, or its filter does not match its input"));
  return Require(node.code() == kTfLiteBuiltinCustom || node.input(0).is_known_early(),
                 "its output's shape is not constant");
}

absl::Status CheckFullyConnected(const graph::Node& node) {
  GEARBOX_RETURN_IF_ERROR(CheckWeights(node, 2, 0));
  GEARBOX_RETURN_IF_ERROR(Require(node.options<TfLiteFullyConnectedParams>().weights_format ==
                                      kTfLiteFullyConnectedWeightsFormatDefault,
                                  "its weights are shuffled"));
  const graph::Value filter = node.input(1);
  return Require(
      node.input(0).elements() == node.output().elements() / filter.dim(0) * filter.dim(1),
      "its weights do not match its input");
}

absl::Status CheckElementwise(const graph::Node& node) {
  const int inputs = std::min(node.input_count(), 2);
  for (int side = 0; side < inputs; ++side) {
    const graph::Value main = node.input(side);
    if (main.is_constant() || !IsFloatsOrBytes(main) ||
        !Step::For(node, main, ElementwiseImage(main).channels))
      continue;
    return CheckData(node.input(inputs - 1 - side), {main.type()});
  }
  return Unsupported("the engine has no kernel for this op, or none for its types and shapes");
}

}  // namespace

absl::Status CheckNode(const graph::Node& node, const KernelSelector& selector) {
  // Rewrites make fused nodes, out of nodes that have been checked.
  if (node.fusion() == graph::Fusion::kNone)
    GEARBOX_RETURN_IF_ERROR(graph::CheckCompleteness(node));
  const graph::Value input = node.input(0);
  if (node.fusion() == graph::Fusion::kLayerNorm || node.fusion() == graph::Fusion::kTable) {
    return Require(!input.is_constant(), "its input is constant");
  }
  if (selector.MakeStreamed(node) != nullptr) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(CheckData(graph::MainOperand(node), kTypes));
  GEARBOX_RETURN_IF_ERROR(CheckData(node.output(), {graph::MainOperand(node).type()}));
  GEARBOX_RETURN_IF_ERROR(
      Require(graph::ActivationOf(node) <= kTfLiteActRelu6, "its fused activation is not a clamp"));
  if (OnlyReshapes(node)) {
    return Require(!input.is_constant() && input.elements() == node.output().elements(),
                   "its input is constant, or its sizes differ");
  }
  if (CanCopy(node) || CanReduce(node) || CanMultiplyBatches(node)) return absl::OkStatus();
  switch (node.code()) {
    case kTfLiteBuiltinConcatenation:
    case kTfLiteBuiltinPack:
      return Require(CanConcatenate(node), "it has an empty input, or does more than move bytes");
    case kTfLiteBuiltinConv2d:
    case kTfLiteBuiltinDepthwiseConv2d:
      GEARBOX_RETURN_IF_ERROR(CheckConvolution(node));
      break;
    case kTfLiteBuiltinFullyConnected:
      GEARBOX_RETURN_IF_ERROR(CheckFullyConnected(node));
      break;
    default:
      if (!IsTransposedConvolution(node)) {
        return selector.MakeLayer(node) != nullptr ? absl::OkStatus() : CheckElementwise(node);
      }
      GEARBOX_RETURN_IF_ERROR(CheckTransposedConvolution(node));
  }
  return Require(selector.MakeLayer(node) != nullptr,
                 "the engine has no kernel for its types and shapes");
}

}  // namespace gearbox::cpu
