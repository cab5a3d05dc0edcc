#include "delegates/cpu/layers/step.h"

#include <algorithm>
#include <cmath>

#include "delegates/cpu/layers/weights.h"
#include "delegates/graph/options.h"

namespace gearbox::cpu {
namespace {

using compute::ByteArithmetic;
using compute::Elementwise;

bool ChooseOp(const graph::Node& node, bool main_is_first, Step& step) {
  const auto as = [&](Elementwise::Op op, std::optional<compute::Limits> limits = {}) {
    step.op = op;
    step.limits = limits.value_or(LimitsOf(graph::ActivationOf(node)));
    return graph::ActivationOf(node) <= kTfLiteActRelu6;
  };
  if (node.fusion() == graph::Fusion::kSwish) return as(Elementwise::kSwish);
  switch (node.code()) {
    case kTfLiteBuiltinAdd:
      return as(Elementwise::kAdd);
    case kTfLiteBuiltinSub:
      return as(main_is_first ? Elementwise::kSub : Elementwise::kSubFrom);
    case kTfLiteBuiltinMul:
      return as(Elementwise::kMul);
    case kTfLiteBuiltinDiv:
      return as(main_is_first ? Elementwise::kDiv : Elementwise::kDivInto);
    case kTfLiteBuiltinMaximum:
      return as(Elementwise::kMax);
    case kTfLiteBuiltinMinimum:
      return as(Elementwise::kMin);
    case kTfLiteBuiltinSquare:
    case kTfLiteBuiltinSquaredDifference:
      return as(Elementwise::kSquaredDifference);
    case kTfLiteBuiltinNeg:
      step.scalar = -1;
      return as(Elementwise::kMul);
    case kTfLiteBuiltinPrelu:
      return main_is_first && as(Elementwise::kPrelu);
    case kTfLiteBuiltinLeakyRelu:
      step.scalar = node.options<TfLiteLeakyReluParams>().alpha;
      return as(Elementwise::kPrelu);
    case kTfLiteBuiltinRelu:
      return as(Elementwise::kCopy, LimitsOf(kTfLiteActRelu));
    case kTfLiteBuiltinRelu6:
      return as(Elementwise::kCopy, LimitsOf(kTfLiteActRelu6));
    case kTfLiteBuiltinReluN1To1:
      return as(Elementwise::kCopy, LimitsOf(kTfLiteActReluN1To1));
    case kTfLiteBuiltinRelu0To1:
      return as(Elementwise::kCopy, compute::Limits{0, 1});
    case kTfLiteBuiltinAbs:
      return as(Elementwise::kAbs);
    case kTfLiteBuiltinHardSwish:
      return as(Elementwise::kHardSwish);
    case kTfLiteBuiltinLogistic:
      return as(Elementwise::kLogistic);
    case kTfLiteBuiltinTanh:
      return as(Elementwise::kTanh);
    case kTfLiteBuiltinExp:
      return as(Elementwise::kExp);
    case kTfLiteBuiltinSqrt:
      return as(Elementwise::kSqrt);
    case kTfLiteBuiltinRsqrt:
      return as(Elementwise::kRsqrt);
    case kTfLiteBuiltinLog:
      return as(Elementwise::kLog);
    case kTfLiteBuiltinGelu:
      return as(node.options<TfLiteGeluParams>().approximate ? Elementwise::kTanhGelu
                                                             : Elementwise::kGelu);
    default:
      return false;
  }
}

// Of the axes that count pixels, the operand must have some that are neighbours, and no others. Of
// those that count channels, it must have all or none.
bool FitOperand(const Shape& result, int channels, Step& step) {
  if (step.operand.rank() > result.rank()) return false;
  const Shape operand = step.operand.shape().Extended(result.rank());
  if (operand.elements() == 1) return true;
  int axis = result.rank();
  while (axis > 0 && result.Product(axis, result.rank()) < channels) --axis;
  step.operand_channels = static_cast<int>(operand.Product(axis, result.rank()));
  step.operand_is_scalar = step.operand_channels != channels;
  if (result.Product(axis, result.rank()) != channels ||
      (step.operand_is_scalar && step.operand_channels != 1)) {
    return false;
  }
  for (; axis > 0 && operand[axis - 1] == 1; --axis) step.period *= result[axis - 1];
  for (; axis > 0 && operand[axis - 1] == result[axis - 1]; --axis) step.cycle *= result[axis - 1];
  return step.cycle * step.operand_channels == operand.elements();
}

// With the precision of XNNPACK's kernels, so that results do not depend on whose kernel runs.
std::optional<ByteArithmetic> ArithmeticFor(const Step& step, TensorView a, TensorView out) {
  constexpr int kFactorBits = 20;
  const TensorView b = step.operand;
  ByteArithmetic how{};
  how.result = {nullptr, QuantizedLimits(step.limits, out), FormatOf(out)};
  how.a_zero_point = FormatOf(a).zero_point;
  how.b_zero_point = FormatOf(b).zero_point;
  if (step.op == Elementwise::kMul || step.op == Elementwise::kSquaredDifference) {
    const bool multiplies = step.op == Elementwise::kMul;
    how.op = multiplies ? ByteArithmetic::kProduct : ByteArithmetic::kSquaredDifference;
    how.b_ratio = b.scale() / a.scale();
    how.scale = a.scale() * (multiplies ? b : a).scale() / out.scale();
    if (!std::isnormal(how.scale) || how.b_ratio > 0x1p40F) return {};
    return how;
  }
  if (step.op != Elementwise::kAdd && step.op != Elementwise::kSub &&
      step.op != Elementwise::kSubFrom) {
    return {};
  }
  const float a_ratio = a.scale() / out.scale();
  const float b_ratio = b.scale() / out.scale();
  const float larger = std::max(a_ratio, b_ratio);
  if (!(larger >= 0x1p-10F && larger < 256)) return {};
  how.op = ByteArithmetic::kSum;
  how.shift = kFactorBits - std::ilogb(larger);
  const auto factor = [&](float ratio, bool is_negative) {
    return static_cast<int32_t>(std::lrint(std::ldexp(is_negative ? -ratio : ratio, how.shift)));
  };
  how.a_factor = factor(a_ratio, step.op == Elementwise::kSubFrom);
  how.b_factor = factor(b_ratio, step.op == Elementwise::kSub);
  // It may wrap around, as the kernel's sum then does on its way back.
  how.bias = static_cast<int32_t>((int64_t{1} << (how.shift - 1)) -
                                  int64_t{how.a_factor} * how.a_zero_point -
                                  int64_t{how.b_factor} * how.b_zero_point);
  return how;
}

}  // namespace

std::optional<Step> Step::For(const graph::Node& node, graph::Value main, int channels) {
  Step step;
  if (node.fusion() == graph::Fusion::kTable) {
    step.table = node.options<graph::TableOptions>().data();
    return step;
  }
  const graph::Value result = node.output();
  const bool main_is_first = node.input(0).index() == main.index();
  if (!ChooseOp(node, main_is_first, step) || main.type() != result.type() ||
      main.elements() != result.elements()) {
    return {};
  }
  if (node.input_count() == 2) {
    step.operand = node.input(main_is_first ? 1 : 0);
    if (step.operand.type() != result.type() || !FitOperand(result.shape(), channels, step))
      return {};
  }
  if (result.type() == kTfLiteFloat32) return step;
  const bool is_bytes = result.type() == kTfLiteInt8 || result.type() == kTfLiteUInt8;
  if (!is_bytes || !step.operand.present()) return {};
  step.arithmetic = ArithmeticFor(step, main, result);
  if (!step.arithmetic) return {};
  return step;
}

void Step::TakeUnpadded(graph::Value narrow) {
  operand = narrow;
  operand_channels = static_cast<int>(narrow.shape().last());
}

}  // namespace gearbox::cpu
