#include "delegates/xnnpack/lowering.h"

#include <climits>

namespace gearbox::xnnpack {
namespace {

constexpr int kAny = INT_MAX;
constexpr bool kOptions = true;

constexpr Row kRows[] = {
    {kTfLiteBuiltinAbs, LowerUnary, kMovable | kInt32, 1, 1},
    {kTfLiteBuiltinAdd, LowerBinary, kMovable | kInt32, 2, 2, kOptions},
    {kTfLiteBuiltinAddN, LowerAddN, kFloat | kInt32, 2, kAny},
    {kTfLiteBuiltinAtan2, LowerBinary, kFloat, 2, 2},
    {kTfLiteBuiltinAveragePool2d, LowerPool, kFloat | k8Bit, 1, 1, kOptions},
    {kTfLiteBuiltinBatchMatmul, LowerBatchMatMul, kFloat | TypeSet{kTfLiteInt8}, 2, 2, kOptions},
    {kTfLiteBuiltinBatchToSpaceNd, LowerBatchToSpace, kMovable, 3, 3},
    {kTfLiteBuiltinBitwiseXor, LowerBinary, kInt32, 2, 2},
    {kTfLiteBuiltinCast, LowerConvert, kMovable | kInt32, 1, 1},
    {kTfLiteBuiltinCeil, LowerUnary, kFloats, 1, 1},
    {kTfLiteBuiltinConcatenation, LowerConcatenation, kMovable, 1, kAny, kOptions},
    {kTfLiteBuiltinConv2d, LowerConv, kFloat | k8Bit, 2, 3, kOptions},
    {kTfLiteBuiltinCos, LowerUnary, kFloats, 1, 1},
    {kTfLiteBuiltinDepthToSpace, LowerDepthToSpace, kMovable, 1, 1, kOptions},
    {kTfLiteBuiltinDepthwiseConv2d, LowerDepthwiseConv, kFloat | k8Bit, 2, 3, kOptions},
    {kTfLiteBuiltinDequantize, LowerConvert, kMovable, 1, 1},
    {kTfLiteBuiltinDiv, LowerBinary, kMovable, 2, 2, kOptions},
    {kTfLiteBuiltinElu, LowerUnary, kMovable, 1, 1},
    {kTfLiteBuiltinExp, LowerUnary, kMovable, 1, 1},
    {kTfLiteBuiltinExpandDims, LowerReshape, kMovable | kInt32, 2, 2},
    {kTfLiteBuiltinFloor, LowerUnary, kFloats, 1, 1},
    {kTfLiteBuiltinFloorDiv, LowerBinary, kFloat | kInt32, 2, 2},
    {kTfLiteBuiltinFloorMod, LowerBinary, kInt32, 2, 2},
    {kTfLiteBuiltinFullyConnected, LowerFullyConnected, kFloat | k8Bit, 2, 3, kOptions},
    {kTfLiteBuiltinGelu, LowerGelu, kMovable, 1, 1, kOptions},
    {kTfLiteBuiltinHardSwish, LowerUnary, kMovable, 1, 1},
    {kTfLiteBuiltinL2Pool2d, LowerPool, kFloat, 1, 1, kOptions},
    {kTfLiteBuiltinLeakyRelu, LowerLeakyRelu, kMovable, 1, 1, kOptions},
    {kTfLiteBuiltinLog, LowerUnary, kFloats, 1, 1},
    {kTfLiteBuiltinLogistic, LowerUnary, kMovable, 1, 1},
    {kTfLiteBuiltinMaxPool2d, LowerPool, kFloat | k8Bit, 1, 1, kOptions},
    {kTfLiteBuiltinMaximum, LowerBinary, kMovable | kInt32, 2, 2},
    {kTfLiteBuiltinMean, LowerReduce, kFloat | k8Bit, 2, 2, kOptions},
    {kTfLiteBuiltinMinimum, LowerBinary, kMovable | kInt32, 2, 2},
    {kTfLiteBuiltinMul, LowerBinary, kMovable | kInt32, 2, 2, kOptions},
    {kTfLiteBuiltinNeg, LowerUnary, kMovable | kInt32, 1, 1},
    {kTfLiteBuiltinPack, LowerPack, kMovable, 1, kAny, kOptions},
    {kTfLiteBuiltinPad, LowerPad, kMovable, 2, 2},
    {kTfLiteBuiltinPadv2, LowerPad, kMovable, 2, 3},
    {kTfLiteBuiltinPow, LowerBinary, kFloat, 2, 2},
    {kTfLiteBuiltinPrelu, LowerBinary, kMovable, 2, 2},
    {kTfLiteBuiltinQuantize, LowerConvert, kMovable, 1, 1},
    {kTfLiteBuiltinRelu, LowerClamp, kMovable, 1, 1},
    {kTfLiteBuiltinRelu0To1, LowerClamp, kMovable, 1, 1},
    {kTfLiteBuiltinRelu6, LowerClamp, kMovable, 1, 1},
    {kTfLiteBuiltinReluN1To1, LowerClamp, kMovable, 1, 1},
    {kTfLiteBuiltinReshape, LowerReshape, kMovable | kInt32, 1, 2},
    {kTfLiteBuiltinResizeBilinear, LowerResizeBilinear, kFloat | k8Bit, 2, 2, kOptions},
    {kTfLiteBuiltinRightShift, LowerBinary, kInt32, 2, 2},
    {kTfLiteBuiltinRound, LowerUnary, kFloats, 1, 1},
    {kTfLiteBuiltinRsqrt, LowerUnary, kMovable, 1, 1},
    {kTfLiteBuiltinSign, LowerUnary, kFloats | kInt32, 1, 1},
    {kTfLiteBuiltinSin, LowerUnary, kFloats, 1, 1},
    {kTfLiteBuiltinSlice, LowerSlice, kMovable, 3, 3},
    {kTfLiteBuiltinSoftmax, LowerSoftmax, kMovable, 1, 1, kOptions},
    {kTfLiteBuiltinSpaceToBatchNd, LowerSpaceToBatch, kMovable, 3, 3},
    {kTfLiteBuiltinSpaceToDepth, LowerSpaceToDepth, kMovable, 1, 1, kOptions},
    {kTfLiteBuiltinSplit, LowerSplit, kMovable, 2, 2},
    {kTfLiteBuiltinSplitV, LowerSplit, kMovable, 3, 3},
    {kTfLiteBuiltinSqrt, LowerUnary, kMovable, 1, 1},
    {kTfLiteBuiltinSquare, LowerUnary, kFloats, 1, 1},
    {kTfLiteBuiltinSquaredDifference, LowerBinary, kMovable, 2, 2},
    {kTfLiteBuiltinSqueeze, LowerReshape, kMovable | kInt32, 1, 1},
    {kTfLiteBuiltinStablehloAdd, LowerBinary, kFloats | kInt32, 2, 2},
    {kTfLiteBuiltinStablehloAnd, LowerBinary, kInt32, 2, 2},
    {kTfLiteBuiltinStablehloMaximum, LowerBinary, kFloats | kInt32, 2, 2},
    {kTfLiteBuiltinStablehloMinimum, LowerBinary, kFloats | kInt32, 2, 2},
    {kTfLiteBuiltinStablehloMultiply, LowerBinary, kFloats | kInt32, 2, 2},
    {kTfLiteBuiltinStablehloShiftLeft, LowerBinary, kInt32, 2, 2},
    {kTfLiteBuiltinStridedSlice, LowerStridedSlice, kMovable, 4, 4, kOptions},
    {kTfLiteBuiltinSub, LowerBinary, kMovable | kInt32, 2, 2, kOptions},
    {kTfLiteBuiltinSum, LowerReduce, kFloat | k8Bit, 2, 2, kOptions},
    {kTfLiteBuiltinTanh, LowerUnary, kMovable, 1, 1},
    {kTfLiteBuiltinTranspose, LowerTranspose, kMovable, 2, 2},
    {kTfLiteBuiltinTransposeConv, LowerTransposeConv, kFloat | k8Bit, 3, 4, kOptions},
    {kTfLiteBuiltinUnpack, LowerUnpack, kMovable, 1, 1, kOptions},
    {kTfLiteBuiltinCustom, LowerTransposeConvWithBias, kFloat, 3, 3, false,
     "Convolution2DTransposeBias"},
};

graph::Value MainOperand(const graph::Node& node) {
  if (node.code() == kTfLiteBuiltinTransposeConv) return node.input(2);
  return node.input(node.code() == kTfLiteBuiltinSplit ? 1 : 0);
}

// Lowerings take the output's shape from the host, which cannot have it if sizes arrive as data.
bool SizesAreKnown(const graph::Node& node) {
  const graph::Value main = MainOperand(node);
  for (int position = 0; position < node.input_count(); ++position) {
    const graph::Value input = node.input(position);
    if (!input.present() || input.index() == main.index() || input.is_known_early()) continue;
    if (input.type() == kTfLiteInt32 || input.type() == kTfLiteInt64) return false;
  }
  return true;
}

bool IsComplete(const graph::Node& node, const Row& row) {
  if (node.input_count() < row.min_inputs || node.input_count() > row.max_inputs) return false;
  for (int position = 0; position < row.min_inputs; ++position) {
    if (!node.input(position).present()) return false;
  }
  const bool splits = row.lower == LowerSplit || row.lower == LowerUnpack;
  return (splits ? node.output_count() >= 1 : node.output_count() == 1) &&
         (node.has_options() || !row.needs_options);
}

}  // namespace

absl::Span<const Row> Rows() { return kRows; }

void LowerNode(const graph::Node& node, SubgraphBuilder& builder) {
  if (node.fusion() != graph::Fusion::kNone) {
    for (const graph::Node& part : node.parts()) LowerNode(part, builder);
    return;
  }
  for (const Row& row : kRows) {
    if (row.code != node.code() || row.custom_name != node.custom_name()) continue;
    if (!builder.Require(IsComplete(node, row), "its operands or options are incomplete")) return;
    if (!builder.RequireType(MainOperand(node), row.types)) return;
    const bool all_are_data = row.lower == LowerBinary || row.lower == LowerAddN;
    if (!builder.Require(all_are_data || SizesAreKnown(node),
                         "an operand that gives sizes, axes or a bias is not constant")) {
      return;
    }
    builder.BeginNode(node);
    row.lower(node, builder);
    return;
  }
  builder.Require(false, "XNNPACK has no such op");
}

}  // namespace gearbox::xnnpack
