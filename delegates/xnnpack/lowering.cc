#include "delegates/xnnpack/lowering.h"

#include <climits>

namespace gearbox::xnnpack {
namespace {

constexpr int kAny = INT_MAX;
constexpr bool kOptions = true;

struct Row {
  TfLiteBuiltinOperator code;
  Lowering* lower;
  int min_inputs;
  int max_inputs;
  bool needs_options = false;
  const char* custom_name = "";
};

constexpr Row kRows[] = {
    {kTfLiteBuiltinAbs, LowerUnary, 1, 1},
    {kTfLiteBuiltinAdd, LowerBinary, 2, 2, kOptions},
    {kTfLiteBuiltinAddN, LowerAddN, 2, kAny},
    {kTfLiteBuiltinAtan2, LowerBinary, 2, 2},
    {kTfLiteBuiltinAveragePool2d, LowerPool, 1, 1, kOptions},
    {kTfLiteBuiltinBatchMatmul, LowerBatchMatMul, 2, 2, kOptions},
    {kTfLiteBuiltinBitwiseXor, LowerBinary, 2, 2},
    {kTfLiteBuiltinCast, LowerConvert, 1, 1},
    {kTfLiteBuiltinCeil, LowerUnary, 1, 1},
    {kTfLiteBuiltinConcatenation, LowerConcatenation, 1, kAny, kOptions},
    {kTfLiteBuiltinConv2d, LowerConv, 2, 3, kOptions},
    {kTfLiteBuiltinCos, LowerUnary, 1, 1},
    {kTfLiteBuiltinDepthToSpace, LowerDepthToSpace, 1, 1, kOptions},
    {kTfLiteBuiltinDepthwiseConv2d, LowerDepthwiseConv, 2, 3, kOptions},
    {kTfLiteBuiltinDequantize, LowerConvert, 1, 1},
    {kTfLiteBuiltinDiv, LowerBinary, 2, 2, kOptions},
    {kTfLiteBuiltinElu, LowerUnary, 1, 1},
    {kTfLiteBuiltinExp, LowerUnary, 1, 1},
    {kTfLiteBuiltinExpandDims, LowerReshape, 2, 2},
    {kTfLiteBuiltinFloor, LowerUnary, 1, 1},
    {kTfLiteBuiltinFloorDiv, LowerBinary, 2, 2},
    {kTfLiteBuiltinFullyConnected, LowerFullyConnected, 2, 3, kOptions},
    {kTfLiteBuiltinGelu, LowerGelu, 1, 1, kOptions},
    {kTfLiteBuiltinHardSwish, LowerUnary, 1, 1},
    {kTfLiteBuiltinL2Pool2d, LowerPool, 1, 1, kOptions},
    {kTfLiteBuiltinLeakyRelu, LowerLeakyRelu, 1, 1, kOptions},
    {kTfLiteBuiltinLog, LowerUnary, 1, 1},
    {kTfLiteBuiltinLogistic, LowerUnary, 1, 1},
    {kTfLiteBuiltinMaxPool2d, LowerPool, 1, 1, kOptions},
    {kTfLiteBuiltinMaximum, LowerBinary, 2, 2},
    {kTfLiteBuiltinMean, LowerReduce, 2, 2, kOptions},
    {kTfLiteBuiltinMinimum, LowerBinary, 2, 2},
    {kTfLiteBuiltinMul, LowerBinary, 2, 2, kOptions},
    {kTfLiteBuiltinNeg, LowerUnary, 1, 1},
    {kTfLiteBuiltinPack, LowerPack, 1, kAny, kOptions},
    {kTfLiteBuiltinPad, LowerPad, 2, 2},
    {kTfLiteBuiltinPadv2, LowerPad, 2, 3},
    {kTfLiteBuiltinPow, LowerBinary, 2, 2},
    {kTfLiteBuiltinPrelu, LowerBinary, 2, 2},
    {kTfLiteBuiltinQuantize, LowerConvert, 1, 1},
    {kTfLiteBuiltinRelu, LowerClamp, 1, 1},
    {kTfLiteBuiltinRelu0To1, LowerClamp, 1, 1},
    {kTfLiteBuiltinRelu6, LowerClamp, 1, 1},
    {kTfLiteBuiltinReluN1To1, LowerClamp, 1, 1},
    {kTfLiteBuiltinReshape, LowerReshape, 1, 2},
    {kTfLiteBuiltinResizeBilinear, LowerResizeBilinear, 2, 2, kOptions},
    {kTfLiteBuiltinRound, LowerUnary, 1, 1},
    {kTfLiteBuiltinRsqrt, LowerUnary, 1, 1},
    {kTfLiteBuiltinSign, LowerUnary, 1, 1},
    {kTfLiteBuiltinSin, LowerUnary, 1, 1},
    {kTfLiteBuiltinSlice, LowerSlice, 3, 3},
    {kTfLiteBuiltinSoftmax, LowerSoftmax, 1, 1, kOptions},
    {kTfLiteBuiltinSpaceToDepth, LowerSpaceToDepth, 1, 1, kOptions},
    {kTfLiteBuiltinSplit, LowerSplit, 2, 2},
    {kTfLiteBuiltinSplitV, LowerSplit, 3, 3},
    {kTfLiteBuiltinSqrt, LowerUnary, 1, 1},
    {kTfLiteBuiltinSquare, LowerUnary, 1, 1},
    {kTfLiteBuiltinSquaredDifference, LowerBinary, 2, 2},
    {kTfLiteBuiltinSqueeze, LowerReshape, 1, 1},
    {kTfLiteBuiltinStridedSlice, LowerStridedSlice, 4, 4, kOptions},
    {kTfLiteBuiltinSub, LowerBinary, 2, 2, kOptions},
    {kTfLiteBuiltinSum, LowerReduce, 2, 2, kOptions},
    {kTfLiteBuiltinTanh, LowerUnary, 1, 1},
    {kTfLiteBuiltinTranspose, LowerTranspose, 2, 2},
    {kTfLiteBuiltinTransposeConv, LowerTransposeConv, 3, 4, kOptions},
    {kTfLiteBuiltinUnpack, LowerUnpack, 1, 1, kOptions},
    {kTfLiteBuiltinCustom, LowerTransposeConvWithBias, 3, 3, false, "Convolution2DTransposeBias"},
};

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

void LowerNode(const graph::Node& node, SubgraphBuilder& builder) {
  for (const Row& row : kRows) {
    if (row.code != node.code() || row.custom_name != node.custom_name()) continue;
    if (!builder.Require(IsComplete(node, row), "its operands or options are incomplete")) return;
    builder.BeginNode(node);
    row.lower(node, builder);
    return;
  }
  builder.Require(false, "XNNPACK has no such op");
}

}  // namespace gearbox::xnnpack
