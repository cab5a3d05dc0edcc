#include "delegates/xnnpack/lowering.h"

#include "delegates/graph/op_requirements.h"

namespace gearbox::xnnpack {
namespace {

constexpr Row kRows[] = {
    {kTfLiteBuiltinAbs, LowerUnary, kMovable | kInt32},
    {kTfLiteBuiltinAdd, LowerBinary, kMovable | kInt32},
    {kTfLiteBuiltinAddN, LowerAddN, kFloat | kInt32},
    {kTfLiteBuiltinAtan2, LowerBinary, kFloat},
    {kTfLiteBuiltinAveragePool2d, LowerPool, kFloat | k8Bit},
    {kTfLiteBuiltinBatchMatmul, LowerBatchMatMul, kFloat | TypeSet{kTfLiteInt8}},
    {kTfLiteBuiltinBatchToSpaceNd, LowerBatchToSpace, kMovable},
    {kTfLiteBuiltinBitwiseXor, LowerBinary, kInt32},
    {kTfLiteBuiltinCast, LowerConvert, kMovable | kInt32},
    {kTfLiteBuiltinCeil, LowerUnary, kFloats},
    {kTfLiteBuiltinConcatenation, LowerConcatenation, kMovable},
    {kTfLiteBuiltinConv2d, LowerConv, kFloat | k8Bit},
    {kTfLiteBuiltinCos, LowerUnary, kFloats},
    {kTfLiteBuiltinDepthToSpace, LowerDepthToSpace, kMovable},
    {kTfLiteBuiltinDepthwiseConv2d, LowerDepthwiseConv, kFloat | k8Bit},
    {kTfLiteBuiltinDequantize, LowerConvert, kMovable},
    {kTfLiteBuiltinDiv, LowerBinary, kMovable},
    {kTfLiteBuiltinElu, LowerUnary, kMovable},
    {kTfLiteBuiltinExp, LowerUnary, kMovable},
    {kTfLiteBuiltinExpandDims, LowerReshape, kMovable | kInt32},
    {kTfLiteBuiltinFloor, LowerUnary, kFloats},
    // A float32 quotient may round across a whole number, or underflow to zero.
    {kTfLiteBuiltinFloorDiv, LowerBinary, kInt32},
    {kTfLiteBuiltinFloorMod, LowerBinary, kInt32},
    {kTfLiteBuiltinFullyConnected, LowerFullyConnected, kFloat | k8Bit},
    {kTfLiteBuiltinGelu, LowerGelu, kMovable},
    {kTfLiteBuiltinHardSwish, LowerUnary, kMovable},
    {kTfLiteBuiltinL2Pool2d, LowerPool, kFloat},
    {kTfLiteBuiltinLeakyRelu, LowerLeakyRelu, kMovable},
    {kTfLiteBuiltinLog, LowerUnary, kFloats},
    {kTfLiteBuiltinLogistic, LowerUnary, kMovable},
    {kTfLiteBuiltinMaxPool2d, LowerPool, kFloat | k8Bit},
    {kTfLiteBuiltinMaximum, LowerBinary, kMovable | kInt32},
    {kTfLiteBuiltinMean, LowerReduce, kFloat | k8Bit},
    {kTfLiteBuiltinMinimum, LowerBinary, kMovable | kInt32},
    {kTfLiteBuiltinMul, LowerBinary, kMovable | kInt32},
    {kTfLiteBuiltinNeg, LowerUnary, kMovable | kInt32},
    {kTfLiteBuiltinPack, LowerPack, kMovable},
    {kTfLiteBuiltinPad, LowerPad, kMovable},
    {kTfLiteBuiltinPadv2, LowerPad, kMovable},
    {kTfLiteBuiltinPow, LowerBinary, kFloat},
    {kTfLiteBuiltinPrelu, LowerBinary, kMovable},
    {kTfLiteBuiltinQuantize, LowerConvert, kMovable},
    {kTfLiteBuiltinRelu, LowerClamp, kMovable},
    {kTfLiteBuiltinRelu0To1, LowerClamp, kMovable},
    {kTfLiteBuiltinRelu6, LowerClamp, kMovable},
    {kTfLiteBuiltinReluN1To1, LowerClamp, kMovable},
    {kTfLiteBuiltinReshape, LowerReshape, kMovable | kInt32},
    {kTfLiteBuiltinResizeBilinear, LowerResizeBilinear, kFloat | k8Bit},
    {kTfLiteBuiltinRightShift, LowerBinary, kInt32},
    {kTfLiteBuiltinRound, LowerUnary, kFloats},
    {kTfLiteBuiltinRsqrt, LowerUnary, kMovable},
    {kTfLiteBuiltinSign, LowerUnary, kFloats | kInt32},
    {kTfLiteBuiltinSin, LowerUnary, kFloats},
    {kTfLiteBuiltinSlice, LowerSlice, kMovable},
    {kTfLiteBuiltinSoftmax, LowerSoftmax, kMovable},
    {kTfLiteBuiltinSpaceToBatchNd, LowerSpaceToBatch, kMovable},
    {kTfLiteBuiltinSpaceToDepth, LowerSpaceToDepth, kMovable},
    {kTfLiteBuiltinSplit, LowerSplit, kMovable},
    {kTfLiteBuiltinSplitV, LowerSplit, kMovable},
    {kTfLiteBuiltinSqrt, LowerUnary, kMovable},
    {kTfLiteBuiltinSquare, LowerUnary, kFloats},
    {kTfLiteBuiltinSquaredDifference, LowerBinary, kMovable},
    {kTfLiteBuiltinSqueeze, LowerReshape, kMovable | kInt32},
    {kTfLiteBuiltinStablehloAdd, LowerBinary, kFloats | kInt32},
    {kTfLiteBuiltinStablehloAnd, LowerBinary, kInt32},
    {kTfLiteBuiltinStablehloMaximum, LowerBinary, kFloats | kInt32},
    {kTfLiteBuiltinStablehloMinimum, LowerBinary, kFloats | kInt32},
    {kTfLiteBuiltinStablehloMultiply, LowerBinary, kFloats | kInt32},
    {kTfLiteBuiltinStablehloShiftLeft, LowerBinary, kInt32},
    {kTfLiteBuiltinStridedSlice, LowerStridedSlice, kMovable},
    {kTfLiteBuiltinSub, LowerBinary, kMovable | kInt32},
    {kTfLiteBuiltinSum, LowerReduce, kFloat | k8Bit},
    {kTfLiteBuiltinTanh, LowerUnary, kMovable},
    {kTfLiteBuiltinTranspose, LowerTranspose, kMovable},
    {kTfLiteBuiltinTransposeConv, LowerTransposeConv, kFloat | k8Bit},
    {kTfLiteBuiltinUnpack, LowerUnpack, kMovable},
    {kTfLiteBuiltinCustom, LowerTransposeConvWithBias, kFloat, "Convolution2DTransposeBias"},
};

// Lowerings take the output's shape from the host, which cannot have it if sizes arrive as data.
bool SizesAreKnown(const graph::Node& node, graph::Value main) {
  for (int position = 0; position < node.input_count(); ++position) {
    const graph::Value input = node.input(position);
    if (!input.present() || input.index() == main.index() || input.is_known_early()) continue;
    if (input.type() == kTfLiteInt32 || input.type() == kTfLiteInt64) return false;
  }
  return true;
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
    builder.Fail(graph::CheckOperands(node));
    const graph::Value main = graph::MainOperand(node);
    if (!builder.RequireType(main, row.types)) return;
    const bool all_are_data = row.lower == LowerBinary || row.lower == LowerAddN;
    if (!builder.Require(all_are_data || SizesAreKnown(node, main),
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
