// An epilogue is the list of elementwise ops that follow a layer. The layer calls it on each block
// of output that it has just written, so the ops work in place, in the cache, and their inputs
// never exist as whole tensors. A second operand may be a scalar, a whole tensor, or one pixel that
// repeats.

#include "delegates/cpu/layers/epilogue.h"

#include <algorithm>
#include <cmath>

#include "delegates/cpu/layers/weights.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::cpu {
namespace {

using compute::Elementwise;

// Sets the op and limits of a float step.
bool ChooseOp(const graph::Node& node, Step& step) {
  const auto as = [&step](Elementwise::Op op, compute::Limits limits = {}) {
    step.op = op;
    step.limits = limits;
    return true;
  };
  if (node.fusion() == graph::Fusion::kSwish) return as(Elementwise::kSwish);
  if (node.fusion() != graph::Fusion::kNone) return false;
  switch (node.code()) {
    case kTfLiteBuiltinAdd:
      return as(Elementwise::kAdd, LimitsOf(node.options<TfLiteAddParams>().activation));
    case kTfLiteBuiltinMul:
      return as(Elementwise::kMul, LimitsOf(node.options<TfLiteMulParams>().activation));
    case kTfLiteBuiltinPrelu:
      return as(Elementwise::kPrelu);
    case kTfLiteBuiltinLeakyRelu:
      step.scalar = node.options<TfLiteLeakyReluParams>().alpha;
      return as(Elementwise::kPrelu);
    case kTfLiteBuiltinRelu:
      return as(Elementwise::kCopy, LimitsOf(kTfLiteActRelu));
    case kTfLiteBuiltinRelu6:
      return as(Elementwise::kCopy, LimitsOf(kTfLiteActRelu6));
    case kTfLiteBuiltinHardSwish:
      return as(Elementwise::kHardSwish);
    case kTfLiteBuiltinLogistic:
      return as(Elementwise::kLogistic);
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

// The operand must match the result in its leading axes and its last, with ones between.
bool FitOperand(const Shape& result, Step& step) {
  step.operand_is_scalar = step.operand.elements() == 1;
  step.operand_channels = static_cast<int>(result.last());
  if (step.operand_is_scalar) return true;
  const Shape operand = step.operand.shape().Extended(result.rank());
  const int last = result.rank() - 1;
  int axis = 0;
  while (axis < last && operand[axis] == result[axis]) ++axis;
  step.period = result.Product(axis, last);
  return operand.last() == result.last() && operand.Product(axis, last) == 1;
}

// With the precision of XNNPACK's sum, so that results do not depend on whose kernel runs.
std::optional<compute::ByteSum> ByteSumFor(TensorView a, TensorView b, TensorView out,
                                           compute::Limits real_limits) {
  constexpr int kFactorBits = 20;
  const float a_ratio = a.scale() / out.scale();
  const float b_ratio = b.scale() / out.scale();
  if (std::min(a_ratio, b_ratio) < 0x1p-10F || std::max(a_ratio, b_ratio) >= 256) return {};
  compute::ByteSum sum{};
  sum.shift = kFactorBits - std::ilogb(std::max(a_ratio, b_ratio));
  sum.a_factor = static_cast<int32_t>(std::lrint(std::ldexp(a_ratio, sum.shift)));
  sum.b_factor = static_cast<int32_t>(std::lrint(std::ldexp(b_ratio, sum.shift)));
  sum.bias = (1 << (sum.shift - 1)) - sum.a_factor * FormatOf(a).zero_point -
             sum.b_factor * FormatOf(b).zero_point;
  const compute::Limits limits = QuantizedLimits(real_limits, out);
  sum.zero_point = FormatOf(out).zero_point;
  sum.min = static_cast<int32_t>(limits.min) + sum.zero_point;
  sum.max = static_cast<int32_t>(limits.max) + sum.zero_point;
  sum.flip = FormatOf(out).flip;
  return sum;
}

template <typename T>
const T* OperandData(const Step& step) {
  const void* data = step.buffer != nullptr ? step.buffer->data : step.constant;
  return static_cast<const T*>(data);
}

}  // namespace

std::optional<Step> Step::For(const graph::Node& node, graph::Value main) {
  Step step;
  if (!ChooseOp(node, step)) return {};
  const graph::Value result = node.output();
  if (main.type() != result.type() || main.elements() != result.elements() ||
      main.shape().last() != result.shape().last()) {
    return {};
  }
  const bool main_is_first = node.input(0).index() == main.index();
  if (node.input_count() == 2) {
    step.operand = node.input(main_is_first ? 1 : 0);
    if (step.operand.type() != result.type() || !FitOperand(result.shape(), step)) return {};
    if (step.op == Elementwise::kPrelu && !main_is_first) return {};
  }
  if (result.type() == kTfLiteFloat32) return step;
  const bool is_bytes = result.type() == kTfLiteInt8 || result.type() == kTfLiteUInt8;
  if (!is_bytes || step.op != Elementwise::kAdd || step.operand.elements() != result.elements()) {
    return {};
  }
  step.byte_sum = ByteSumFor(main, step.operand, result, step.limits);
  if (!step.byte_sum) return {};
  return step;
}

void Step::TakeUnpadded(graph::Value narrow) {
  operand = narrow;
  operand_channels = static_cast<int>(narrow.shape().last());
}

int64_t Epilogue::Cycles(int64_t elements) const {
  int64_t per_vector = 0;
  for (const Step& step : steps_) per_vector += step.op >= Elementwise::kLogistic ? 10 : 3;
  return per_vector * elements / kernels_.lanes;
}

bool Epilogue::Prepare(graph::WeightStore& store, Buffers& buffers) {
  for (Step& step : steps_) {
    if (!step.operand.present()) continue;
    if (!step.operand.is_constant()) {
      step.buffer = buffers.Read(step.operand);
      continue;
    }
    step.constant = DenseConstant(store, step.operand);
    if (step.constant == nullptr) return false;
  }
  return true;
}

void Epilogue::Run(const char* in, char* out, int64_t first_pixel, int64_t pixels,
                   Range channels) const {
  for (const Step& step : steps_) {
    if (step.byte_sum) {
      AddBytes(step, reinterpret_cast<const uint8_t*>(in), reinterpret_cast<uint8_t*>(out),
               first_pixel, pixels, channels);
    } else {
      ApplyToFloats(step, reinterpret_cast<const float*>(in), reinterpret_cast<float*>(out),
                    first_pixel, pixels, channels);
    }
    in = out;
  }
}

void Epilogue::AddBytes(const Step& step, const uint8_t* in, uint8_t* out, int64_t first_pixel,
                        int64_t pixels, Range channels) const {
  const uint8_t* operand = OperandData<uint8_t>(step) + first_pixel * channels_;
  if (channels.size() == channels_) {
    return kernels_.add_bytes(*step.byte_sum, in, operand, pixels * channels_, out);
  }
  for (int64_t at = channels.begin; at < pixels * channels_; at += channels_) {
    kernels_.add_bytes(*step.byte_sum, in + at, operand + at, channels.size(), out + at);
  }
}

void Epilogue::ApplyToFloats(const Step& step, const float* in, float* out, int64_t first_pixel,
                             int64_t pixels, Range channels) const {
  const auto block = [&](Elementwise::Op op, int64_t pixel, int64_t count, Range part) {
    const int64_t at = pixel * channels_ + part.begin;
    return Elementwise{op,        in + at, out + at, count, part.size(),
                       channels_, nullptr, 0,        false, step.limits};
  };
  const float* operand = OperandData<float>(step);
  if (step.operand_is_scalar) {
    Elementwise all = block(step.op, 0, pixels, channels);
    all.operand = operand != nullptr ? operand : &step.scalar;
    all.operand_is_scalar = true;
    return Apply(all);
  }
  const int edge = std::clamp(step.operand_channels, channels.begin, channels.end);
  for (int64_t done = 0; done < pixels && edge > channels.begin;) {
    const int64_t pixel = first_pixel + done;
    const int64_t count =
        step.period == 1 ? pixels : std::min(pixels - done, step.period - pixel % step.period);
    Elementwise part = block(step.op, done, count, {channels.begin, edge});
    part.operand = operand + pixel / step.period * step.operand_channels + channels.begin;
    part.operand_stride = step.period == 1 ? step.operand_channels : 0;
    Apply(part);
    done += count;
  }
  if (edge == channels.end) return;
  // Limiting a channel twice does no harm, and a whole vector is much faster than part of one.
  const int whole_vector = std::max(channels.begin, channels.end - kernels_.lanes);
  Apply(block(Elementwise::kCopy, 0, pixels, {std::min(edge, whole_vector), channels.end}));
}

void Epilogue::Apply(Elementwise block) const {
  const bool operand_follows =
      block.operand == nullptr || block.operand_is_scalar || block.operand_stride == block.stride;
  if (block.columns == block.stride && operand_follows) {
    block.columns *= block.rows;
    block.rows = 1;
  }
  // Without an operand for each channel, whole pixels run on as one long row.
  (block.operand_is_scalar ? wide_kernels_ : kernels_).elementwise(block);
}

}  // namespace gearbox::cpu
