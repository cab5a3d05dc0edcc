#include "delegates/gpu/lowering/lowering.h"

#include <climits>

#include "runtime/c/views/op_name.h"

namespace gearbox::gpu {
namespace {

constexpr int kAny = INT_MAX;
constexpr bool kOptions = true;
constexpr TypeSet kFloat = {kTfLiteFloat32};
constexpr TypeSet kLinear = kFloat | k8Bit;
constexpr TypeSet kNumbers = kReal | kInt32;

constexpr Row Unary(TfLiteBuiltinOperator code, const char* function, TypeSet types = kReal) {
  return {code, LowerUnary, types, 1, 1, false, function};
}

constexpr Row Binary(TfLiteBuiltinOperator code, const char* function, TypeSet types,
                     bool has_activation = false) {
  return {code, LowerBinary, types, 2, 2, has_activation, function};
}

constexpr Row Comparison(TfLiteBuiltinOperator code, const char* function) {
  return {code, LowerComparison, kNumbers, 2, 2, false, function};
}

constexpr Row kRows[] = {
    Unary(kTfLiteBuiltinAbs, "abs"),
    Binary(kTfLiteBuiltinAdd, "add", kNumbers, kOptions),
    {kTfLiteBuiltinAddN, LowerAddN, kFloats, 1, kAny},
    {kTfLiteBuiltinArgMax, LowerArgExtreme, kReal, 2, 2},
    {kTfLiteBuiltinArgMin, LowerArgExtreme, kReal, 2, 2},
    Binary(kTfLiteBuiltinAtan2, "atan2", kFloats),
    {kTfLiteBuiltinAveragePool2d, LowerPool, kLinear, 1, 1, kOptions},
    {kTfLiteBuiltinBatchMatmul, LowerBatchMatMul, kFloat | TypeSet{kTfLiteInt8}, 2, 2, kOptions},
    {kTfLiteBuiltinBatchToSpaceNd, LowerBatchToSpace, kMovable, 3, 3},
    {kTfLiteBuiltinBroadcastTo, LowerTile, kMovable, 2, 2},
    {kTfLiteBuiltinCast, LowerCast, kMovable, 1, 1},
    Unary(kTfLiteBuiltinCeil, "ceil"),
    {kTfLiteBuiltinConcatenation, LowerConcatenation, kMovable, 1, kAny, kOptions},
    {kTfLiteBuiltinConv2d, LowerConv, kLinear, 2, 3, kOptions},
    Unary(kTfLiteBuiltinCos, "cos"),
    {kTfLiteBuiltinDepthToSpace, LowerDepthToSpace, kMovable, 1, 1, kOptions},
    {kTfLiteBuiltinDepthwiseConv2d, LowerDepthwiseConv, kLinear, 2, 3, kOptions},
    {kTfLiteBuiltinDequantize, LowerQuantize, k8Bit | TypeSet{kTfLiteFloat16}, 1, 1},
    Binary(kTfLiteBuiltinDiv, "divide", kReal, kOptions),
    Unary(kTfLiteBuiltinElu, "elu"),
    {kTfLiteBuiltinEmbeddingLookup, LowerGather, kMovable, 2, 2},
    Comparison(kTfLiteBuiltinEqual, "equal"),
    Unary(kTfLiteBuiltinExp, "exp"),
    {kTfLiteBuiltinExpandDims, LowerReshape, kMovable, 2, 2},
    Unary(kTfLiteBuiltinFloor, "floor"),
    Binary(kTfLiteBuiltinFloorDiv, "floor_divide", kFloats | kInt32),
    Binary(kTfLiteBuiltinFloorMod, "floor_modulo", kFloats | kInt32),
    {kTfLiteBuiltinFullyConnected, LowerFullyConnected, kLinear, 2, 3, kOptions},
    {kTfLiteBuiltinGather, LowerGather, kMovable, 2, 2, kOptions},
    {kTfLiteBuiltinGatherNd, LowerGatherNd, kMovable, 2, 2},
    {kTfLiteBuiltinGelu, LowerGelu, kReal, 1, 1, kOptions},
    Comparison(kTfLiteBuiltinGreater, "greater"),
    Comparison(kTfLiteBuiltinGreaterEqual, "greater_equal"),
    Unary(kTfLiteBuiltinHardSwish, "hard_swish"),
    {kTfLiteBuiltinL2Normalization, LowerL2Normalization, kLinear, 1, 1, kOptions},
    {kTfLiteBuiltinL2Pool2d, LowerPool, kFloat, 1, 1, kOptions},
    {kTfLiteBuiltinLeakyRelu, LowerLeakyRelu, kReal, 1, 1, kOptions},
    Comparison(kTfLiteBuiltinLess, "less"),
    Comparison(kTfLiteBuiltinLessEqual, "less_equal"),
    Unary(kTfLiteBuiltinLog, "log"),
    {kTfLiteBuiltinLogSoftmax, LowerSoftmax, kReal, 1, 1},
    Binary(kTfLiteBuiltinLogicalAnd, "minimum", kBool),
    Unary(kTfLiteBuiltinLogicalNot, "not", kBool),
    Binary(kTfLiteBuiltinLogicalOr, "maximum", kBool),
    Unary(kTfLiteBuiltinLogistic, "logistic"),
    {kTfLiteBuiltinMaxPool2d, LowerPool, kLinear, 1, 1, kOptions},
    Binary(kTfLiteBuiltinMaximum, "maximum", kNumbers),
    {kTfLiteBuiltinMean, LowerReduce, kReal, 2, 2},
    Binary(kTfLiteBuiltinMinimum, "minimum", kNumbers),
    {kTfLiteBuiltinMirrorPad, LowerPad, kMovable, 2, 2, kOptions},
    Binary(kTfLiteBuiltinMul, "multiply", kNumbers, kOptions),
    Unary(kTfLiteBuiltinNeg, "negate"),
    Comparison(kTfLiteBuiltinNotEqual, "not_equal"),
    {kTfLiteBuiltinPack, LowerConcatenation, kMovable, 1, kAny, kOptions},
    {kTfLiteBuiltinPad, LowerPad, kMovable, 2, 3},
    {kTfLiteBuiltinPadv2, LowerPad, kMovable, 2, 3},
    Binary(kTfLiteBuiltinPow, "power", kFloats),
    Binary(kTfLiteBuiltinPrelu, "leak", kReal),
    {kTfLiteBuiltinQuantize, LowerQuantize, kLinear, 1, 1},
    {kTfLiteBuiltinReduceAll, LowerReduce, kBool, 2, 2},
    {kTfLiteBuiltinReduceAny, LowerReduce, kBool, 2, 2},
    {kTfLiteBuiltinReduceMax, LowerReduce, kReal, 2, 2},
    {kTfLiteBuiltinReduceMin, LowerReduce, kReal, 2, 2},
    {kTfLiteBuiltinReduceProd, LowerReduce, kFloats, 2, 2},
    {kTfLiteBuiltinRelu, LowerClamp, kReal, 1, 1},
    {kTfLiteBuiltinRelu0To1, LowerClamp, kReal, 1, 1},
    {kTfLiteBuiltinRelu6, LowerClamp, kReal, 1, 1},
    {kTfLiteBuiltinReluN1To1, LowerClamp, kReal, 1, 1},
    {kTfLiteBuiltinReshape, LowerReshape, kMovable, 1, 2},
    {kTfLiteBuiltinResizeBilinear, LowerResizeBilinear, kLinear, 2, 2, kOptions},
    {kTfLiteBuiltinResizeNearestNeighbor, LowerResizeNearest, kMovable, 2, 2, kOptions},
    {kTfLiteBuiltinReverseV2, LowerReverse, kMovable, 2, 2},
    Unary(kTfLiteBuiltinRound, "round"),
    Unary(kTfLiteBuiltinRsqrt, "rsqrt"),
    {kTfLiteBuiltinSelect, LowerSelect, kMovable, 3, 3},
    {kTfLiteBuiltinSelectV2, LowerSelect, kMovable, 3, 3},
    Unary(kTfLiteBuiltinSign, "sign"),
    Unary(kTfLiteBuiltinSin, "sin"),
    {kTfLiteBuiltinSlice, LowerSlice, kMovable, 3, 3},
    {kTfLiteBuiltinSoftmax, LowerSoftmax, kReal, 1, 1, kOptions},
    {kTfLiteBuiltinSpaceToBatchNd, LowerSpaceToBatch, kMovable, 3, 3},
    {kTfLiteBuiltinSpaceToDepth, LowerSpaceToDepth, kMovable, 1, 1, kOptions},
    {kTfLiteBuiltinSplit, LowerSplit, kMovable, 2, 2},
    {kTfLiteBuiltinSplitV, LowerSplit, kMovable, 3, 3},
    Unary(kTfLiteBuiltinSqrt, "sqrt"),
    Unary(kTfLiteBuiltinSquare, "square"),
    Binary(kTfLiteBuiltinSquaredDifference, "squared_difference", kReal),
    {kTfLiteBuiltinSqueeze, LowerReshape, kMovable, 1, 1},
    {kTfLiteBuiltinStridedSlice, LowerStridedSlice, kMovable, 4, 4, kOptions},
    Binary(kTfLiteBuiltinSub, "subtract", kNumbers, kOptions),
    {kTfLiteBuiltinSum, LowerReduce, kReal, 2, 2},
    Unary(kTfLiteBuiltinTanh, "tanh"),
    {kTfLiteBuiltinTile, LowerTile, kMovable, 2, 2},
    {kTfLiteBuiltinTranspose, LowerTranspose, kMovable, 2, 2},
    {kTfLiteBuiltinTransposeConv, LowerTransposeConv, kLinear, 3, 4, kOptions},
    {kTfLiteBuiltinUnpack, LowerSplit, kMovable, 1, 1, kOptions},
    {kTfLiteBuiltinCustom, LowerTransposeConvWithBias, kFloat, 3, 3, false,
     "Convolution2DTransposeBias"},
};

graph::Value MainOperand(const graph::Node& node) {
  switch (node.code()) {
    case kTfLiteBuiltinTransposeConv:
      return node.input(2);
    case kTfLiteBuiltinEmbeddingLookup:
    case kTfLiteBuiltinSelect:
    case kTfLiteBuiltinSelectV2:
    case kTfLiteBuiltinSplit:
      return node.input(1);
    default:
      return node.input(0);
  }
}

bool IsComplete(const graph::Node& node, const Row& row) {
  if (node.input_count() < row.min_inputs || node.input_count() > row.max_inputs) return false;
  const int required = row.max_inputs == kAny ? node.input_count() : row.min_inputs;
  for (int position = 0; position < required; ++position) {
    if (!node.input(position).present()) return false;
  }
  for (int position = 0; position < node.output_count(); ++position) {
    if (!node.output(position).present()) return false;
  }
  return (row.lower == LowerSplit ? node.output_count() >= 1 : node.output_count() == 1) &&
         (node.has_options() || !row.needs_options);
}

bool HasEmptyTensor(const graph::Node& node) {
  for (int position = 0; position < node.output_count(); ++position) {
    if (node.output(position).elements() == 0) return true;
  }
  return node.code() != kTfLiteBuiltinConcatenation && MainOperand(node).elements() == 0;
}

}  // namespace

absl::Span<const Row> Rows() { return kRows; }

const Row* RowOf(const graph::Node& node) {
  for (const Row& row : kRows) {
    if (row.code != node.code()) continue;
    if (row.code != kTfLiteBuiltinCustom || row.name == node.custom_name()) return &row;
  }
  return nullptr;
}

void LowerNode(const graph::Node& node, Builder& builder) {
  if (node.fusion() != graph::Fusion::kNone) {
    for (const graph::Node& part : node.parts()) LowerNode(part, builder);
    return;
  }
  const Row* row = RowOf(node);
  if (!builder.Require(row != nullptr, "the GPU has no such op") ||
      !builder.Require(IsComplete(node, *row), "its operands or options are incomplete") ||
      !builder.RequireType(MainOperand(node), row->types) ||
      !builder.Require(!HasEmptyTensor(node), "it has an empty tensor")) {
    return;
  }
  TfLiteRegistration op = {};
  op.builtin_code = row->code;
  op.custom_name = row->name;
  builder.BeginOp(OpName(op));
  row->lower(node, builder);
}

}  // namespace gearbox::gpu
