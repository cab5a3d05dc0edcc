#include "delegates/graph/op_requirements.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "base/status_macros.h"

namespace gearbox::graph {
namespace {

constexpr int8_t kAny = -1;
constexpr bool kOptions = true;

struct Requirements {
  int16_t code;
  int8_t min_inputs;
  int8_t max_inputs;  // Those past min_inputs may be omitted, unless this is kAny.
  bool needs_options = false;
  int8_t main_input = 0;
  int8_t outputs = 1;
};

constexpr Requirements kBuiltins[] = {
    {kTfLiteBuiltinAbs, 1, 1},
    {kTfLiteBuiltinAdd, 2, 2, kOptions},
    {kTfLiteBuiltinAddN, 1, kAny},
    {kTfLiteBuiltinArgMax, 2, 2},
    {kTfLiteBuiltinArgMin, 2, 2},
    {kTfLiteBuiltinAtan2, 2, 2},
    {kTfLiteBuiltinAveragePool2d, 1, 1, kOptions},
    {kTfLiteBuiltinBatchMatmul, 2, 2, kOptions},
    {kTfLiteBuiltinBatchToSpaceNd, 3, 3},
    {kTfLiteBuiltinBitwiseXor, 2, 2},
    {kTfLiteBuiltinBroadcastTo, 2, 2},
    {kTfLiteBuiltinCast, 1, 1},
    {kTfLiteBuiltinCeil, 1, 1},
    {kTfLiteBuiltinConcatenation, 1, kAny, kOptions},
    {kTfLiteBuiltinConv2d, 2, 3, kOptions},
    {kTfLiteBuiltinCos, 1, 1},
    {kTfLiteBuiltinDepthToSpace, 1, 1, kOptions},
    {kTfLiteBuiltinDepthwiseConv2d, 2, 3, kOptions},
    {kTfLiteBuiltinDequantize, 1, 1},
    {kTfLiteBuiltinDiv, 2, 2, kOptions},
    {kTfLiteBuiltinDynamicUpdateSlice, 3, 3},
    {kTfLiteBuiltinElu, 1, 1},
    {kTfLiteBuiltinEmbeddingLookup, 2, 2, false, 1},
    {kTfLiteBuiltinEqual, 2, 2},
    {kTfLiteBuiltinExp, 1, 1},
    {kTfLiteBuiltinExpandDims, 2, 2},
    {kTfLiteBuiltinFloor, 1, 1},
    {kTfLiteBuiltinFloorDiv, 2, 2},
    {kTfLiteBuiltinFloorMod, 2, 2},
    {kTfLiteBuiltinFullyConnected, 2, 3, kOptions},
    {kTfLiteBuiltinGather, 2, 2, kOptions},
    {kTfLiteBuiltinGatherNd, 2, 2},
    {kTfLiteBuiltinGelu, 1, 1, kOptions},
    {kTfLiteBuiltinGreater, 2, 2},
    {kTfLiteBuiltinGreaterEqual, 2, 2},
    {kTfLiteBuiltinHardSwish, 1, 1},
    {kTfLiteBuiltinL2Normalization, 1, 1, kOptions},
    {kTfLiteBuiltinL2Pool2d, 1, 1, kOptions},
    {kTfLiteBuiltinLeakyRelu, 1, 1, kOptions},
    {kTfLiteBuiltinLess, 2, 2},
    {kTfLiteBuiltinLessEqual, 2, 2},
    {kTfLiteBuiltinLog, 1, 1},
    {kTfLiteBuiltinLogSoftmax, 1, 1},
    {kTfLiteBuiltinLogicalAnd, 2, 2},
    {kTfLiteBuiltinLogicalNot, 1, 1},
    {kTfLiteBuiltinLogicalOr, 2, 2},
    {kTfLiteBuiltinLogistic, 1, 1},
    {kTfLiteBuiltinMaxPool2d, 1, 1, kOptions},
    {kTfLiteBuiltinMaximum, 2, 2},
    {kTfLiteBuiltinMean, 2, 2, kOptions},
    {kTfLiteBuiltinMinimum, 2, 2},
    {kTfLiteBuiltinMirrorPad, 2, 2, kOptions},
    {kTfLiteBuiltinMul, 2, 2, kOptions},
    {kTfLiteBuiltinNeg, 1, 1},
    {kTfLiteBuiltinNotEqual, 2, 2},
    {kTfLiteBuiltinPack, 1, kAny, kOptions},
    {kTfLiteBuiltinPad, 2, 3},
    {kTfLiteBuiltinPadv2, 2, 3},
    {kTfLiteBuiltinPow, 2, 2},
    {kTfLiteBuiltinPrelu, 2, 2},
    {kTfLiteBuiltinQuantize, 1, 1},
    {kTfLiteBuiltinReduceAll, 2, 2},
    {kTfLiteBuiltinReduceAny, 2, 2},
    {kTfLiteBuiltinReduceMax, 2, 2},
    {kTfLiteBuiltinReduceMin, 2, 2},
    {kTfLiteBuiltinReduceProd, 2, 2},
    {kTfLiteBuiltinRelu, 1, 1},
    {kTfLiteBuiltinRelu0To1, 1, 1},
    {kTfLiteBuiltinRelu6, 1, 1},
    {kTfLiteBuiltinReluN1To1, 1, 1},
    {kTfLiteBuiltinReshape, 1, 2},
    {kTfLiteBuiltinResizeBilinear, 2, 2, kOptions},
    {kTfLiteBuiltinResizeNearestNeighbor, 2, 2, kOptions},
    {kTfLiteBuiltinReverseV2, 2, 2},
    {kTfLiteBuiltinRightShift, 2, 2},
    {kTfLiteBuiltinRound, 1, 1},
    {kTfLiteBuiltinRsqrt, 1, 1},
    {kTfLiteBuiltinSelect, 3, 3, false, 1},
    {kTfLiteBuiltinSelectV2, 3, 3, false, 1},
    {kTfLiteBuiltinSign, 1, 1},
    {kTfLiteBuiltinSin, 1, 1},
    {kTfLiteBuiltinSlice, 3, 3},
    {kTfLiteBuiltinSoftmax, 1, 1, kOptions},
    {kTfLiteBuiltinSpaceToBatchNd, 3, 3},
    {kTfLiteBuiltinSpaceToDepth, 1, 1, kOptions},
    {kTfLiteBuiltinSplit, 2, 2, false, 1, kAny},
    {kTfLiteBuiltinSplitV, 3, 3, false, 0, kAny},
    {kTfLiteBuiltinSqrt, 1, 1},
    {kTfLiteBuiltinSquare, 1, 1},
    {kTfLiteBuiltinSquaredDifference, 2, 2},
    {kTfLiteBuiltinSqueeze, 1, 1},
    {kTfLiteBuiltinStablehloAdd, 2, 2},
    {kTfLiteBuiltinStablehloAnd, 2, 2},
    {kTfLiteBuiltinStablehloMaximum, 2, 2},
    {kTfLiteBuiltinStablehloMinimum, 2, 2},
    {kTfLiteBuiltinStablehloMultiply, 2, 2},
    {kTfLiteBuiltinStablehloShiftLeft, 2, 2},
    {kTfLiteBuiltinStridedSlice, 4, 4, kOptions},
    {kTfLiteBuiltinSub, 2, 2, kOptions},
    {kTfLiteBuiltinSum, 2, 2, kOptions},
    {kTfLiteBuiltinTanh, 1, 1},
    {kTfLiteBuiltinTile, 2, 2},
    {kTfLiteBuiltinTranspose, 2, 2},
    {kTfLiteBuiltinTransposeConv, 3, 4, kOptions, 2},
    {kTfLiteBuiltinUnpack, 1, 1, kOptions, 0, kAny},
};

constexpr Requirements kTransposeConvWithBias = {kTfLiteBuiltinCustom, 3, 3};

const Requirements* RequirementsOf(const Node& node) {
  for (const Requirements& op : kBuiltins) {
    if (op.code == node.code()) return &op;
  }
  return node.custom_name() == "Convolution2DTransposeBias" ? &kTransposeConvWithBias : nullptr;
}

bool IsComplete(const Node& node, const Requirements& op) {
  const bool is_variadic = op.max_inputs == kAny;
  const int inputs = node.input_count();
  if (inputs < op.min_inputs || (!is_variadic && inputs > op.max_inputs)) return false;
  for (int position = 0; position < (is_variadic ? inputs : op.min_inputs); ++position) {
    if (!node.input(position).present()) return false;
  }
  for (int position = 0; position < node.output_count(); ++position) {
    if (!node.output(position).present()) return false;
  }
  return (op.outputs == kAny ? node.output_count() >= 1 : node.output_count() == op.outputs) &&
         (node.has_options() || !op.needs_options);
}

}  // namespace

int64_t LargestSum(const Node& node) {
  const Value filter = node.input(1);
  const bool is_centred = filter.type() == kTfLiteInt8 && filter.zero_point() == 0;
  return filter.elements() / BiasOf(node).elements() * 255 * (is_centred ? 128 : 255);
}

// Back ends add the bias to their sums in 32 bits, and the CPU kernels in 64. Converters clip the
// bias of a channel with tiny weights to the ends of int32, or lately to half of that.
bool BiasMayOverflow(const Node& node) {
  const bool is_transposed = node.code() == kTfLiteBuiltinTransposeConv;
  if (!is_transposed && node.code() != kTfLiteBuiltinConv2d &&
      node.code() != kTfLiteBuiltinDepthwiseConv2d && node.code() != kTfLiteBuiltinFullyConnected) {
    return false;
  }
  const Value bias = BiasOf(node);
  if (!bias.present() || bias.type() != kTfLiteInt32 || bias.elements() == 0) return false;
  const auto values = bias.Integers();
  if (!values.ok()) return true;
  const int64_t limit = INT32_MAX - std::min<int64_t>(LargestSum(node), 1 << 29);
  return std::any_of(values->begin(), values->end(),
                     [limit](int64_t value) { return std::abs(value) > limit; });
}

absl::Status CheckCompleteness(const Node& node) {
  const Requirements* op = RequirementsOf(node);
  if (op == nullptr) return Unsupported("the back end has no such op");
  if (!IsComplete(node, *op)) return Unsupported("its operands or options are incomplete");
  return absl::OkStatus();
}

absl::Status CheckOperands(const Node& node) {
  GEARBOX_RETURN_IF_ERROR(CheckCompleteness(node));
  if (BiasMayOverflow(node)) {
    return Unsupported("its bias is not constant, or is so large that a 32-bit sum may overflow");
  }
  return absl::OkStatus();
}

Value MainOperand(const Node& node) {
  const Requirements* op = RequirementsOf(node);
  return node.input(op != nullptr ? op->main_input : 0);
}

bool IsHalfProduct(const Node& node) {
  const bool is_product =
      node.code() == kTfLiteBuiltinFullyConnected || node.code() == kTfLiteBuiltinBatchMatmul ||
      node.code() == kTfLiteBuiltinConv2d || node.code() == kTfLiteBuiltinDepthwiseConv2d;
  const auto is_half = [](Value value) {
    return value.present() && value.type() == kTfLiteFloat16;
  };
  return is_product && is_half(node.input(0)) && is_half(node.input(1)) && is_half(node.output());
}

bool IsSymmetric(TensorView filter) {
  if (!filter.is_per_channel()) return filter.zero_point() == 0;
  const auto& affine = *static_cast<TfLiteAffineQuantization*>(filter.raw()->quantization.params);
  int bits = 0;
  for (const int zero_point : AsSpan(affine.zero_point)) bits |= zero_point;
  return bits == 0;
}

}  // namespace gearbox::graph
