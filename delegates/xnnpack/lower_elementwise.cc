#include <algorithm>
#include <array>
#include <cmath>

#include "delegates/graph/options.h"
#include "delegates/xnnpack/lowering.h"
#include "delegates/xnnpack/steps.h"

namespace gearbox::xnnpack {
namespace {

template <typename Operator>
struct Row {
  TfLiteBuiltinOperator code;
  Operator op;
};

constexpr Row<xnn_unary_operator> kUnaryRows[] = {
    {kTfLiteBuiltinAbs, xnn_unary_abs},
    {kTfLiteBuiltinCeil, xnn_unary_ceiling},
    {kTfLiteBuiltinCos, xnn_unary_cosine},
    {kTfLiteBuiltinElu, xnn_unary_elu},
    {kTfLiteBuiltinExp, xnn_unary_exp},
    {kTfLiteBuiltinFloor, xnn_unary_floor},
    {kTfLiteBuiltinGelu, xnn_unary_gelu},
    {kTfLiteBuiltinHardSwish, xnn_unary_hardswish},
    {kTfLiteBuiltinLog, xnn_unary_log},
    {kTfLiteBuiltinLogistic, xnn_unary_sigmoid},
    {kTfLiteBuiltinNeg, xnn_unary_negate},
    {kTfLiteBuiltinRound, xnn_unary_bankers_rounding},
    {kTfLiteBuiltinRsqrt, xnn_unary_reciprocal_square_root},
    {kTfLiteBuiltinSign, xnn_unary_sign},
    {kTfLiteBuiltinSin, xnn_unary_sine},
    {kTfLiteBuiltinSqrt, xnn_unary_square_root},
    {kTfLiteBuiltinSquare, xnn_unary_square},
    {kTfLiteBuiltinTanh, xnn_unary_tanh},
};

constexpr Row<xnn_binary_operator> kBinaryRows[] = {
    {kTfLiteBuiltinAdd, xnn_binary_add},
    {kTfLiteBuiltinAtan2, xnn_binary_atan2},
    {kTfLiteBuiltinBitwiseXor, xnn_binary_bitwise_xor},
    {kTfLiteBuiltinDiv, xnn_binary_divide},
    {kTfLiteBuiltinFloorDiv, xnn_binary_divide},
    {kTfLiteBuiltinFloorMod, xnn_binary_modulus},
    {kTfLiteBuiltinMaximum, xnn_binary_maximum},
    {kTfLiteBuiltinMinimum, xnn_binary_minimum},
    {kTfLiteBuiltinMul, xnn_binary_multiply},
    {kTfLiteBuiltinPow, xnn_binary_pow},
    {kTfLiteBuiltinPrelu, xnn_binary_prelu},
    {kTfLiteBuiltinRightShift, xnn_binary_shift_right_arithmetic},
    {kTfLiteBuiltinSquaredDifference, xnn_binary_squared_difference},
    {kTfLiteBuiltinStablehloAdd, xnn_binary_add},
    {kTfLiteBuiltinStablehloAnd, xnn_binary_bitwise_and},
    {kTfLiteBuiltinStablehloMaximum, xnn_binary_maximum},
    {kTfLiteBuiltinStablehloMinimum, xnn_binary_minimum},
    {kTfLiteBuiltinStablehloMultiply, xnn_binary_multiply},
    {kTfLiteBuiltinStablehloShiftLeft, xnn_binary_shift_left},
    {kTfLiteBuiltinSub, xnn_binary_subtract},
};

template <typename Operator, size_t kCount>
const Row<Operator>& RowFor(const graph::Node& node, const Row<Operator> (&rows)[kCount]) {
  return *std::find_if(rows, rows + kCount,
                       [&](const auto& row) { return row.code == node.code(); });
}

struct Ends {
  Operand input;
  Operand output;
};

Ends SameTypedEnds(const graph::Node& node, SubgraphBuilder& builder) {
  return {builder.Tensor(node.input(0)), builder.Tensor(node.output(), {node.input(0).type()})};
}

// XNNPACK's own float16 kernels round at every step, and not every processor has them.
void UnaryOrInFloat(SubgraphBuilder& builder, bool in_float, xnn_unary_operator op,
                    const Ends& ends, const xnn_unary_params& params) {
  if (!in_float && ends.input.type != xnn_datatype_fp16) {
    Unary(builder, op, ends.input, ends.output, &params);
    return;
  }
  ComputeInFloat(builder, ends.output, [&](const Operand& result) {
    Unary(builder, op, AsFloat(builder, ends.input), result, &params);
  });
}

// Whether XNNPACK has a vector kernel for these types, whose fixed point can hold these scales.
bool HasDirectKernel(xnn_binary_operator op, const Operand& a, const Operand& b,
                     const Operand& output) {
  if (!output.is_quantized()) return output.type != xnn_datatype_fp16;
  const auto within = [&output](float scale, float lowest) {
    return scale / output.scale >= lowest && scale / output.scale < 256;
  };
  if (op == xnn_binary_multiply) return within(a.scale * b.scale, 0x1p-16F);
  return (op == xnn_binary_add || op == xnn_binary_subtract) && within(a.scale, 0x1p-10F) &&
         within(b.scale, 0x1p-10F);
}

// XNNPACK calls its kernel once for each row that a constant is broadcast over, which for the few
// channels of a picture costs far more than the arithmetic. Gives how many rows to take as one.
int64_t RowsToJoin(graph::Value constant, graph::Value variable, const Shape& result) {
  constexpr int64_t kLongestRow = 8;
  constexpr int64_t kFewestRows = 1024;
  const int64_t length = result.last();
  if (!constant.is_constant() || variable.is_constant() || variable.shape() != result ||
      length < 2 || length > kLongestRow || constant.elements() != length ||
      constant.shape().last() != length || result.elements() < kFewestRows * length) {
    return 1;
  }
  for (int64_t rows = 128; rows >= 8; --rows) {
    if (result.elements() / length % rows == 0) return rows;
  }
  return 1;
}

void DirectBinary(const graph::Node& node, SubgraphBuilder& builder, xnn_binary_operator op,
                  std::array<Operand, 2> operands, const Operand& output, Bounds bounds) {
  const int fixed = node.input(0).is_constant() ? 0 : 1;
  const int64_t rows = RowsToJoin(node.input(fixed), node.input(1 - fixed), output.shape);
  builder.Pin({static_cast<size_t>(rows)});
  if (rows == 1) {
    Binary(builder, op, operands[0], operands[1], output, bounds);
    return;
  }
  const int64_t length = rows * output.shape.last();
  const Shape joined = {output.shape.elements() / length, length};
  Operand& variable = operands[1 - fixed];
  variable = Reshape(builder, variable, builder.Temporary(variable.WithShape(joined)));
  operands[fixed] = builder.Repeated(node.input(fixed), rows);
  const Operand result = builder.Temporary(output.WithShape(joined));
  Reshape(builder, Binary(builder, op, operands[0], operands[1], result, bounds), output);
}

// XNNPACK's integer division is Euclidean and its shifts wrap, so it agrees with these ops only for
// some values of the second operand.
void RequireAgreeingIntegers(SubgraphBuilder& builder, xnn_binary_operator op,
                             graph::Value second) {
  const bool divides = op == xnn_binary_divide || op == xnn_binary_modulus;
  if (!divides && op != xnn_binary_shift_left && op != xnn_binary_shift_right_arithmetic) return;
  const auto values = second.Integers();
  const auto agrees = [divides](int64_t value) {
    return divides ? value > 0 : value >= 0 && value < 32;
  };
  builder.Require(
      second.is_constant() && values.ok() && std::all_of(values->begin(), values->end(), agrees),
      divides ? "its integer divisor is not a positive constant"
              : "its shift is not a constant from 0 to 31");
}

// Later releases approximate sines in vectors. Those stray for large angles, and end in NaN.
bool HasExactSines() {
  constexpr float kAngle = 1e30F;
  static const bool kIsExact =
      std::abs(Evaluate(xnn_unary_sine, kAngle) - std::sin(kAngle)) < 1e-3F;
  return kIsExact;
}

}  // namespace

void LowerUnary(const graph::Node& node, SubgraphBuilder& builder) {
  const auto& row = RowFor(node, kUnaryRows);
  if (row.op == xnn_unary_sine || row.op == xnn_unary_cosine) {
    builder.Require(HasExactSines(), "this release of XNNPACK gets it wrong for large angles");
  }
  xnn_unary_params params{};
  params.elu.alpha = 1;
  UnaryOrInFloat(builder, false, row.op, SameTypedEnds(node, builder), params);
}

void LowerClamp(const graph::Node& node, SubgraphBuilder& builder) {
  Bounds bounds = {0};
  if (node.code() == kTfLiteBuiltinRelu6) bounds = {0, 6};
  if (node.code() == kTfLiteBuiltinRelu0To1) bounds = {0, 1};
  if (node.code() == kTfLiteBuiltinReluN1To1) bounds = {-1, 1};
  const Ends ends = SameTypedEnds(node, builder);
  Clamp(builder, bounds, ends.input, ends.output);
}

void LowerLeakyRelu(const graph::Node& node, SubgraphBuilder& builder) {
  xnn_unary_params params{};
  params.leaky_relu.negative_slope = node.options<TfLiteLeakyReluParams>().alpha;
  builder.Require(std::isfinite(params.leaky_relu.negative_slope), "its slope is not finite");
  const Ends ends = SameTypedEnds(node, builder);
  // The 8-bit kernel's multipliers have so few bits that it can be off by more than a step.
  UnaryOrInFloat(builder, ends.input.is_quantized(), xnn_unary_leaky_relu, ends, params);
}

void LowerGelu(const graph::Node& node, SubgraphBuilder& builder) {
  if (!node.options<TfLiteGeluParams>().approximate) return LowerUnary(node, builder);
  // x/2 (1 + tanh(c (x + k x^3))) = x sigmoid(x (2c + 2ck x^2)), with c = sqrt(2/pi).
  constexpr float kLinear = 1.5957691216F;
  constexpr float kCubic = kLinear * 0.044715F;
  const Ends ends = SameTypedEnds(node, builder);
  const Operand x = AsFloat(builder, ends.input);
  const auto fresh = [&] { return builder.FloatTemporary(x.shape); };
  Operand gate = Unary(builder, xnn_unary_square, x, fresh());
  gate = Binary(builder, xnn_binary_multiply, gate, builder.Scalar(kCubic), fresh());
  gate = Binary(builder, xnn_binary_add, gate, builder.Scalar(kLinear), fresh());
  gate = Binary(builder, xnn_binary_multiply, gate, x, fresh());
  gate = Unary(builder, xnn_unary_sigmoid, gate, fresh());
  ComputeInFloat(builder, ends.output, [&](const Operand& result) {
    Binary(builder, xnn_binary_multiply, gate, x, result);
  });
}

void LowerConvert(const graph::Node& node, SubgraphBuilder& builder) {
  // A cast ignores quantisation, and truncates where XNNPACK rounds.
  const bool casts = node.code() == kTfLiteBuiltinCast;
  const bool casts_bytes = casts && k8Bit.contains(node.input(0).type());
  const Operand input =
      casts_bytes ? builder.PlainBytes(node.input(0)) : builder.Tensor(node.input(0));
  const Operand output = builder.Tensor(node.output(), casts ? kFloats : kMovable);
  if (SameQuantization(input, output)) {
    Copy(builder, input, output);
  } else {
    Convert(builder, input, output);
  }
}

void LowerBinary(const graph::Node& node, SubgraphBuilder& builder) {
  const auto& row = RowFor(node, kBinaryRows);
  const auto [a, output] = SameTypedEnds(node, builder);
  const Operand b = builder.Tensor(node.input(1), {node.input(0).type()});
  const Bounds bounds = ActivationBounds(builder, ActivationOf(node));
  builder.Require(output.type != xnn_datatype_int32 || bounds.is_open(), "it clamps integers");
  if (row.op == xnn_binary_maximum || row.op == xnn_binary_minimum) {
    builder.Require(SameQuantization(a, output) && SameQuantization(b, output),
                    "its operands are quantised differently");
  }
  if (output.type == xnn_datatype_int32) RequireAgreeingIntegers(builder, row.op, node.input(1));
  if (HasDirectKernel(row.op, a, b, output)) {
    DirectBinary(node, builder, row.op, {a, b}, output, bounds);
  } else {
    const Operand left = AsFloat(builder, a);
    const Operand right = AsFloat(builder, b);
    ComputeInFloat(builder, output, [&, op = row.op](const Operand& result) {
      Binary(builder, op, left, right, result, bounds);
    });
  }
}

void LowerAddN(const graph::Node& node, SubgraphBuilder& builder) {
  builder.Require(node.input_count() >= 2, "it has only one input");
  auto [sum, output] = SameTypedEnds(node, builder);
  for (int position = 1; position < node.input_count(); ++position) {
    const Operand term = builder.Tensor(node.input(position), {node.input(0).type()});
    const bool is_last = position == node.input_count() - 1;
    sum = Binary(builder, xnn_binary_add, sum, term, is_last ? output : builder.Temporary(output));
  }
}

}  // namespace gearbox::xnnpack
