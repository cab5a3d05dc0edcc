// Ops that are one term each, and so fuse into the step before them.
//
// A lowering here launches nothing. It builds a term that dequantises the operands, applies a
// function of functions.cl, and activates and quantises the result. The schedule decides which
// kernel's epilogue computes it. So float and 8-bit tensors share one lowering.

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "delegates/gpu/lowering/lowering.h"
#include "delegates/graph/options.h"

namespace gearbox::gpu {
namespace {

bool RequireOneType(const graph::Node& node, Builder& builder, graph::Value like) {
  for (int position = 0; position < node.input_count(); ++position) {
    builder.Require(node.input(position).type() == like.type(), "its operands differ in type");
  }
  return builder.ok();
}

// `parameters` follow the input as the function's operands.
void Apply(const graph::Node& node, Builder& builder, const char* function,
           std::vector<Term> parameters = {}) {
  if (!RequireOneType(node, builder, node.output())) return;
  parameters.insert(parameters.begin(), builder.Real(node.input(0)));
  builder.ComputeOutput(node.output(),
                        builder.Stored({function, std::move(parameters)}, node.output()));
}

// The function of the node's row, on its two operands.
Term Combine(const graph::Node& node, Builder& builder, float unit = 1) {
  std::string function = RowOf(node)->name;
  if (node.input(0).type() == kTfLiteInt32) {
    builder.Require(!node.input(0).is_quantized() && !node.input(1).is_quantized() &&
                        !node.output().is_quantized() && ActivationOf(node) == kTfLiteActNone,
                    "its int32 tensors have a scale or a fused activation");
    function += "_int";
  }
  Term left = builder.Real(node.input(0), unit);
  Term right = builder.Real(node.input(1), unit);
  // pow is slow, and on some devices far from exact.
  if (node.code() == kTfLiteBuiltinPow && (right.number == 2 || right.number == 3)) {
    return {right.number == 2 ? "square" : "cube", {std::move(left)}};
  }
  return {function, {std::move(left), std::move(right)}};
}

void RequirePositiveDivisor(Builder& builder, graph::Value divisor) {
  const std::vector<int64_t> values = divisor.Integers().value_or(std::vector<int64_t>{0});
  builder.Require(std::all_of(values.begin(), values.end(), [](int64_t x) { return x > 0; }),
                  "its integer divisor is not a positive constant");
}

}  // namespace

void LowerUnary(const graph::Node& node, Builder& builder) {
  Apply(node, builder, RowOf(node)->name);
}

void LowerClamp(const graph::Node& node, Builder& builder) {
  const float low = node.code() == kTfLiteBuiltinReluN1To1 ? -1 : 0;
  float high = node.code() == kTfLiteBuiltinRelu6 ? 6 : 1;
  if (node.code() == kTfLiteBuiltinRelu) high = std::numeric_limits<float>::infinity();
  Apply(node, builder, "clamp", {low, high});
}

void LowerLeakyRelu(const graph::Node& node, Builder& builder) {
  Apply(node, builder, "leak", {node.options<TfLiteLeakyReluParams>().alpha});
}

void LowerGelu(const graph::Node& node, Builder& builder) {
  Apply(node, builder, node.options<TfLiteGeluParams>().approximate ? "approximate_gelu" : "gelu");
}

void LowerBinary(const graph::Node& node, Builder& builder) {
  const graph::Value output = node.output();
  if (!RequireOneType(node, builder, output)) return;
  const int code = node.code();
  if (output.type() == kTfLiteInt32 &&
      (code == kTfLiteBuiltinFloorDiv || code == kTfLiteBuiltinFloorMod)) {
    RequirePositiveDivisor(builder, node.input(1));
  }
  // Working in the output's steps keeps ties exact when the scales are in simple ratios.
  const bool is_homogeneous = code == kTfLiteBuiltinAdd || code == kTfLiteBuiltinSub ||
                              code == kTfLiteBuiltinMaximum || code == kTfLiteBuiltinMinimum;
  const float unit = is_homogeneous && Is8Bit(output) ? builder.Scale(output) : 1;
  builder.ComputeOutput(
      output, builder.Stored(Combine(node, builder, unit), output, ActivationOf(node), unit));
}

void LowerComparison(const graph::Node& node, Builder& builder) {
  if (RequireOneType(node, builder, node.input(0)) && builder.RequireType(node.output(), kBool)) {
    builder.ComputeOutput(node.output(), Combine(node, builder));
  }
}

void LowerAddN(const graph::Node& node, Builder& builder) {
  if (!RequireOneType(node, builder, node.output())) return;
  Term sum = builder.Input(node.input(0));
  for (int position = 1; position < node.input_count(); ++position) {
    sum = builder.Compute({"add", {std::move(sum), builder.Input(node.input(position))}},
                          node.output().shape(), Storage::kFloat);
  }
  builder.ComputeOutput(node.output(), std::move(sum));
}

void LowerSelect(const graph::Node& node, Builder& builder) {
  const graph::Value output = node.output();
  builder.RequireType(node.input(0), kBool);
  builder.Require(node.input(1).type() == output.type() && node.input(2).type() == output.type(),
                  "its operands differ in type");
  Tensor condition = builder.Input(node.input(0));
  if (node.code() == kTfLiteBuiltinSelect && condition.shape.rank() == 1) {
    // It picks whole rows.
    Shape shape = condition.shape;
    while (shape.rank() < output.rank()) shape.Append(1);
    condition = builder.Reshape(condition, shape);
  }
  builder.ComputeOutput(
      output, {"select", {condition, builder.Input(node.input(1)), builder.Input(node.input(2))}});
}

// Serves DEQUANTIZE too.
void LowerQuantize(const graph::Node& node, Builder& builder) {
  const graph::Value input = node.input(0);
  const graph::Value output = node.output();
  if (!builder.RequireType(output, node.code() == kTfLiteBuiltinQuantize ? k8Bit : kFloats)) return;
  if (!Is8Bit(input) || !Is8Bit(output)) {
    builder.ComputeOutput(output, builder.Stored(builder.Real(input), output));
    return;
  }
  const FixedPoint factor(double{builder.Scale(input)} / builder.Scale(output));
  const Term centred("to_int", {{"subtract", {builder.Input(input), ZeroPointOf(input)}}});
  const Term scaled("rescale", {centred, BitsOf(factor.mantissa), BitsOf(factor.exponent)});
  const auto [low, high] = builder.Bounds(kTfLiteActNone, output);
  builder.ComputeOutput(output, {"add", {{"clamp", {scaled, low, high}}, ZeroPointOf(output)}});
}

void LowerCast(const graph::Node& node, Builder& builder) {
  const graph::Value output = node.output();
  if (!builder.RequireType(output, kFloats | kInt32 | kBool)) return;
  Term value = builder.Input(node.input(0));
  const bool from_int = node.input(0).type() == kTfLiteInt32;
  if (from_int != (output.type() == kTfLiteInt32)) {
    value = Term(from_int ? "to_float" : "saturate_to_int", {value});
  }
  if (output.type() == kTfLiteBool) value = Term("not_equal", {value, 0.0F});
  builder.ComputeOutput(output, std::move(value));
}

}  // namespace gearbox::gpu
