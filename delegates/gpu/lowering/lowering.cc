#include "delegates/gpu/lowering/lowering.h"

#include "delegates/graph/op_requirements.h"
#include "runtime/c/views/op_name.h"

namespace gearbox::gpu {
namespace {

constexpr TypeSet kFloat = {kTfLiteFloat32};
constexpr TypeSet kLinear = kFloat | k8Bit;
constexpr TypeSet kNumbers = kReal | kInt32;

constexpr Row Unary(TfLiteBuiltinOperator code, const char* function, TypeSet types = kReal) {
  return {code, LowerUnary, types, function};
}

constexpr Row Binary(TfLiteBuiltinOperator code, const char* function, TypeSet types) {
  return {code, LowerBinary, types, function};
}

constexpr Row Comparison(TfLiteBuiltinOperator code, const char* function) {
  return {code, LowerComparison, kNumbers, function};
}

constexpr Row kRows[] = {
    Unary(kTfLiteBuiltinAbs, "abs"),
    Binary(kTfLiteBuiltinAdd, "add", kNumbers),
    {kTfLiteBuiltinAddN, LowerAddN, kFloats},
    {kTfLiteBuiltinArgMax, LowerArgExtreme, kReal},
    {kTfLiteBuiltinArgMin, LowerArgExtreme, kReal},
    Binary(kTfLiteBuiltinAtan2, "atan2", kFloats),
    {kTfLiteBuiltinAveragePool2d, LowerPool, kLinear},
    {kTfLiteBuiltinBatchMatmul, LowerBatchMatMul, kFloat | TypeSet{kTfLiteInt8}},
    {kTfLiteBuiltinBatchToSpaceNd, LowerBatchToSpace, kMovable},
    {kTfLiteBuiltinBroadcastTo, LowerTile, kMovable},
    {kTfLiteBuiltinCast, LowerCast, kMovable},
    Unary(kTfLiteBuiltinCeil, "ceil"),
    {kTfLiteBuiltinConcatenation, LowerConcatenation, kMovable},
    {kTfLiteBuiltinConv2d, LowerConv, kLinear},
    Unary(kTfLiteBuiltinCos, "cos"),
    {kTfLiteBuiltinDepthToSpace, LowerDepthToSpace, kMovable},
    {kTfLiteBuiltinDepthwiseConv2d, LowerDepthwiseConv, kLinear},
    {kTfLiteBuiltinDequantize, LowerQuantize, k8Bit | TypeSet{kTfLiteFloat16}},
    Binary(kTfLiteBuiltinDiv, "divide", kReal),
    {kTfLiteBuiltinDynamicUpdateSlice, LowerUpdateSlice, kMovable},
    Unary(kTfLiteBuiltinElu, "elu"),
    {kTfLiteBuiltinEmbeddingLookup, LowerGather, kMovable | TypeSet{kTfLiteInt4}},
    Comparison(kTfLiteBuiltinEqual, "equal"),
    Unary(kTfLiteBuiltinExp, "exp"),
    {kTfLiteBuiltinExpandDims, LowerReshape, kMovable},
    Unary(kTfLiteBuiltinFloor, "floor"),
    Binary(kTfLiteBuiltinFloorDiv, "floor_divide", kFloats | kInt32),
    Binary(kTfLiteBuiltinFloorMod, "floor_modulo", kFloats | kInt32),
    {kTfLiteBuiltinFullyConnected, LowerFullyConnected, kLinear},
    {kTfLiteBuiltinGather, LowerGather, kMovable},
    {kTfLiteBuiltinGatherNd, LowerGatherNd, kMovable},
    {kTfLiteBuiltinGelu, LowerGelu, kReal},
    Comparison(kTfLiteBuiltinGreater, "greater"),
    Comparison(kTfLiteBuiltinGreaterEqual, "greater_equal"),
    Unary(kTfLiteBuiltinHardSwish, "hard_swish"),
    {kTfLiteBuiltinL2Normalization, LowerL2Normalization, kLinear},
    {kTfLiteBuiltinL2Pool2d, LowerPool, kFloat},
    {kTfLiteBuiltinLeakyRelu, LowerLeakyRelu, kReal},
    Comparison(kTfLiteBuiltinLess, "less"),
    Comparison(kTfLiteBuiltinLessEqual, "less_equal"),
    Unary(kTfLiteBuiltinLog, "log"),
    {kTfLiteBuiltinLogSoftmax, LowerSoftmax, kReal},
    Binary(kTfLiteBuiltinLogicalAnd, "minimum", kBool),
    Unary(kTfLiteBuiltinLogicalNot, "not", kBool),
    Binary(kTfLiteBuiltinLogicalOr, "maximum", kBool),
    Unary(kTfLiteBuiltinLogistic, "logistic"),
    {kTfLiteBuiltinMaxPool2d, LowerPool, kLinear},
    Binary(kTfLiteBuiltinMaximum, "maximum", kNumbers),
    {kTfLiteBuiltinMean, LowerReduce, kReal},
    Binary(kTfLiteBuiltinMinimum, "minimum", kNumbers),
    {kTfLiteBuiltinMirrorPad, LowerPad, kMovable},
    Binary(kTfLiteBuiltinMul, "multiply", kNumbers),
    Unary(kTfLiteBuiltinNeg, "negate"),
    Comparison(kTfLiteBuiltinNotEqual, "not_equal"),
    {kTfLiteBuiltinPack, LowerConcatenation, kMovable},
    {kTfLiteBuiltinPad, LowerPad, kMovable},
    {kTfLiteBuiltinPadv2, LowerPad, kMovable},
    Binary(kTfLiteBuiltinPow, "power", kFloats),
    Binary(kTfLiteBuiltinPrelu, "leak", kReal),
    {kTfLiteBuiltinQuantize, LowerQuantize, kLinear},
    {kTfLiteBuiltinReduceAll, LowerReduce, kBool},
    {kTfLiteBuiltinReduceAny, LowerReduce, kBool},
    {kTfLiteBuiltinReduceMax, LowerReduce, kReal},
    {kTfLiteBuiltinReduceMin, LowerReduce, kReal},
    {kTfLiteBuiltinReduceProd, LowerReduce, kFloats},
    {kTfLiteBuiltinRelu, LowerClamp, kReal},
    {kTfLiteBuiltinRelu0To1, LowerClamp, kReal},
    {kTfLiteBuiltinRelu6, LowerClamp, kReal},
    {kTfLiteBuiltinReluN1To1, LowerClamp, kReal},
    {kTfLiteBuiltinReshape, LowerReshape, kMovable},
    {kTfLiteBuiltinResizeBilinear, LowerResizeBilinear, kLinear},
    {kTfLiteBuiltinResizeNearestNeighbor, LowerResizeNearest, kMovable},
    {kTfLiteBuiltinReverseV2, LowerReverse, kMovable},
    Unary(kTfLiteBuiltinRound, "round"),
    Unary(kTfLiteBuiltinRsqrt, "rsqrt"),
    {kTfLiteBuiltinSelect, LowerSelect, kMovable},
    {kTfLiteBuiltinSelectV2, LowerSelect, kMovable},
    Unary(kTfLiteBuiltinSign, "sign"),
    Unary(kTfLiteBuiltinSin, "sin"),
    {kTfLiteBuiltinSlice, LowerSlice, kMovable},
    {kTfLiteBuiltinSoftmax, LowerSoftmax, kReal},
    {kTfLiteBuiltinSpaceToBatchNd, LowerSpaceToBatch, kMovable},
    {kTfLiteBuiltinSpaceToDepth, LowerSpaceToDepth, kMovable},
    {kTfLiteBuiltinSplit, LowerSplit, kMovable},
    {kTfLiteBuiltinSplitV, LowerSplit, kMovable},
    Unary(kTfLiteBuiltinSqrt, "sqrt"),
    Unary(kTfLiteBuiltinSquare, "square"),
    Binary(kTfLiteBuiltinSquaredDifference, "squared_difference", kReal),
    {kTfLiteBuiltinSqueeze, LowerReshape, kMovable},
    {kTfLiteBuiltinStridedSlice, LowerStridedSlice, kMovable},
    Binary(kTfLiteBuiltinSub, "subtract", kNumbers),
    {kTfLiteBuiltinSum, LowerReduce, kReal},
    Unary(kTfLiteBuiltinTanh, "tanh"),
    {kTfLiteBuiltinTile, LowerTile, kMovable},
    {kTfLiteBuiltinTranspose, LowerTranspose, kMovable},
    {kTfLiteBuiltinTransposeConv, LowerTransposeConv, kLinear},
    {kTfLiteBuiltinUnpack, LowerSplit, kMovable},
    {kTfLiteBuiltinCustom, LowerTransposeConvWithBias, kFloat, "Convolution2DTransposeBias"},
};

bool HasEmptyTensor(const graph::Node& node) {
  for (int position = 0; position < node.output_count(); ++position) {
    if (node.output(position).elements() == 0) return true;
  }
  return node.code() != kTfLiteBuiltinConcatenation && graph::MainOperand(node).elements() == 0;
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
    if (LowerFused(node, builder)) return;
    for (const graph::Node& part : node.parts()) LowerNode(part, builder);
    return;
  }
  const Row* row = RowOf(node);
  if (!builder.Require(row != nullptr, "the GPU has no such op")) return;
  builder.Fail(graph::CheckOperands(node));
  if (!builder.ok() || !builder.RequireType(graph::MainOperand(node), row->types) ||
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
