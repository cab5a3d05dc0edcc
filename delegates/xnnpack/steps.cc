#include "delegates/xnnpack/steps.h"

#include <cpuinfo.h>

#include <algorithm>
#include <cmath>

namespace gearbox::xnnpack {

Bounds ActivationBounds(SubgraphBuilder& builder, TfLiteFusedActivation activation) {
  switch (activation) {
    case kTfLiteActRelu:
      return {0};
    case kTfLiteActReluN1To1:
      return {-1, 1};
    case kTfLiteActRelu6:
      return {0, 6};
    default:
      builder.Require(activation == kTfLiteActNone, "its fused activation is not a clamp");
      return {};
  }
}

void CheckWindow(SubgraphBuilder& builder, const Operand& input, const Operand& output,
                 int64_t height, int64_t width) {
  // XNNPACK keeps a pointer for each tap of each output pixel, outside any memory limit.
  constexpr double kMostTaps = 1 << 26;
  builder.Require(input.shape.rank() == 4 && output.shape.rank() == 4, "it is not on 4-D images");
  builder.Require(height > 0 && width > 0, "its window is empty");
  builder.Require(static_cast<double>(height * width) *
                          static_cast<double>(output.shape[1] * output.shape[2]) <=
                      kMostTaps,
                  "its windows have more than 2^26 taps in all");
  // It keeps those pointers while height and width stay the same, even if the channels do not.
  builder.Pin({static_cast<size_t>(input.shape.last())});
}

Padding PadWindow(SubgraphBuilder& builder, TfLitePadding padding, const Operand& input,
                  const Operand& output, WindowSteps rows, WindowSteps columns) {
  if (!builder.ok() || padding != kTfLitePaddingSame) return {};
  if (rows.taps == 1 && columns.taps == 1) return {};
  const auto overhang = [&](int axis, WindowSteps steps) {
    return (output.shape[axis] - 1) * steps.stride + (steps.taps - 1) * steps.dilation + 1 -
           input.shape[axis];
  };
  const int64_t down = overhang(1, rows);
  const int64_t across = overhang(2, columns);
  if (down >= 0 && across >= 0) return {0, 0, 0, 0, XNN_FLAG_TENSORFLOW_SAME_PADDING};
  // The last window stops short of the edge, and XNNPACK's own sum would wrap around.
  const auto height = static_cast<uint32_t>(std::max<int64_t>(down, 0));
  const auto width = static_cast<uint32_t>(std::max<int64_t>(across, 0));
  builder.Pin({height, width});
  return {height / 2, width - width / 2, height - height / 2, width / 2};
}

int ResolveAxis(SubgraphBuilder& builder, int64_t axis, int rank) {
  if (!builder.Require(axis >= -rank && axis < rank, "its axis is out of range")) return 0;
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

bool SameQuantization(const Operand& a, const Operand& b) {
  return a.type == b.type && a.scale == b.scale && a.zero_point == b.zero_point;
}

namespace {

Operand BareUnary(SubgraphBuilder& builder, xnn_unary_operator op, const Operand& input,
                  const Operand& output, const xnn_unary_params* params = nullptr) {
  builder.Define(xnn_define_unary, op, params, input.id, output.id, 0);
  return output;
}

// Whether XNNPACK's kernel for a growing function is right at the largest float and at infinity.
// That differs between processors, and between its releases.
bool IsRightAtTheTop(xnn_unary_operator op, float (*function)(float)) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  return std::abs(Evaluate(op, kLargest) / function(kLargest) - 1) < 1e-4F &&
         Evaluate(op, INFINITY) == INFINITY;
}

// A root or a logarithm, of a number split into two factors that XNNPACK's kernel can take. `join`
// combines their results. The term that is added last is lost in rounding unless it is infinite.
Operand InTwoFactors(SubgraphBuilder& builder, xnn_unary_operator op, xnn_binary_operator join,
                     const Operand& input, const Operand& output) {
  constexpr float kSplit = 0x1p124F;
  const auto fresh = [&] { return builder.FloatTemporary(input.shape); };
  const auto times = [&](const Operand& x, float factor) {
    return Binary(builder, xnn_binary_multiply, x, builder.Scalar(factor), fresh());
  };
  const auto of = [&](const Operand& x, Bounds bounds) {
    return BareUnary(builder, op, Clamp(builder, bounds, x, fresh()), fresh());
  };
  const Operand excess = times(input, 1 / kSplit);
  const Operand first = of(input, {Bounds().min, kSplit});
  const Operand finite = Binary(builder, join, first, of(excess, {1, 16}), fresh());
  return Binary(builder, xnn_binary_add, finite, times(excess, 0x1p-30F), output);
}

Operand SquareRoot(SubgraphBuilder& builder, const Operand& input, const Operand& output) {
  constexpr auto kOp = xnn_unary_square_root;
  static const bool kIsRight = IsRightAtTheTop(kOp, [](float x) { return std::sqrt(x); });
  return kIsRight ? BareUnary(builder, kOp, input, output)
                  : InTwoFactors(builder, kOp, xnn_binary_multiply, input, output);
}

Operand Logarithm(SubgraphBuilder& builder, const Operand& input, const Operand& output) {
  static const bool kIsRight = IsRightAtTheTop(xnn_unary_log, [](float x) { return std::log(x); });
  return kIsRight ? BareUnary(builder, xnn_unary_log, input, output)
                  : InTwoFactors(builder, xnn_unary_log, xnn_binary_add, input, output);
}

}  // namespace

float Evaluate(xnn_unary_operator op, float x) {
  const float padded[1 + XNN_EXTRA_BYTES / sizeof(float)] = {x};
  float result = NAN;
  xnn_run_unary_elementwise_nc(op, xnn_datatype_fp32, xnn_datatype_fp32, nullptr, nullptr, nullptr,
                               0, 1, 1, 1, 1, nullptr, padded, &result);
  return result;
}

Operand Unary(SubgraphBuilder& builder, xnn_unary_operator op, const Operand& input,
              const Operand& output, const xnn_unary_params* params) {
  if (input.type != xnn_datatype_fp32) return BareUnary(builder, op, input, output, params);
  const auto fresh = [&] { return builder.FloatTemporary(input.shape); };
  const auto within = [&](Bounds bounds) {
    return BareUnary(builder, op, Clamp(builder, bounds, input, fresh()), output);
  };
  // XNNPACK's AVX-512 kernel gives NaN for numbers far beyond those where it saturates.
  if (op == xnn_unary_sigmoid && cpuinfo_has_x86_avx512f()) return within({-200, 200});
  // It multiplies by a gate that is zero down there, which gives NaN for minus infinity.
  if (op == xnn_unary_gelu) return within({-200});
  // Float16 cannot hold the constants below.
  if (builder.options().Has(kForceFloat16)) return BareUnary(builder, op, input, output, params);
  switch (op) {
    case xnn_unary_square_root:
      return SquareRoot(builder, input, output);
    case xnn_unary_reciprocal_square_root:
      return Binary(builder, xnn_binary_divide, builder.Scalar(1),
                    SquareRoot(builder, input, fresh()), output);
    case xnn_unary_log:
      return Logarithm(builder, input, output);
    case xnn_unary_sign:
      // XNNPACK's own is a scalar loop, and gives 0 for NaN. This takes any normal number past 1.
      return Binary(builder, xnn_binary_multiply, input, builder.Scalar(0x1p127F), output, {-1, 1});
    default:
      return BareUnary(builder, op, input, output, params);
  }
}

Operand Binary(SubgraphBuilder& builder, xnn_binary_operator op, const Operand& a, const Operand& b,
               const Operand& output, Bounds bounds) {
  // XNNPACK may compute in place, and does not reconsider when an operand shrinks to a broadcast.
  for (const Operand* operand : {&a, &b}) {
    builder.Pin({operand->shape.elements() == output.shape.elements() ? 1U : 0U});
  }
  const xnn_binary_params params = {bounds.min, bounds.max};
  builder.Define(xnn_define_binary, op, &params, a.id, b.id, output.id, 0);
  return output;
}

Operand Clamp(SubgraphBuilder& builder, Bounds bounds, const Operand& input,
              const Operand& output) {
  xnn_unary_params params{};
  params.clamp = {bounds.min, bounds.max};
  if (SameQuantization(input, output)) {
    return Unary(builder, xnn_unary_clamp, input, output, &params);
  }
  // XNNPACK would fuse a clamp into its producer and lose the input's own range and rounding.
  return Convert(builder,
                 Unary(builder, xnn_unary_clamp, AsFloat(builder, input),
                       builder.FloatTemporary(input.shape), &params),
                 output);
}

Operand Convert(SubgraphBuilder& builder, const Operand& input, const Operand& output) {
  if (input.is_quantized() && output.is_quantized()) {
    // Between equal types the kernel rounds the ratio of scales to 256ths; others use a table.
    const float multiplier = 256 * (input.scale / output.scale);
    if (input.type != output.type ||
        (multiplier >= 1 && multiplier <= 0x1p14F && multiplier == std::round(multiplier))) {
      return Unary(builder, xnn_unary_convert, input, output);
    }
  }
  if (output.type == xnn_datatype_fp32) return Unary(builder, xnn_unary_convert, input, output);
  Operand real = AsFloat(builder, input);
  if (output.is_quantized()) {
    // On x86, XNNPACK turns a value that overflows int32 into the lowest step, whatever its sign.
    const float reach = 1024 * output.scale;
    real = Clamp(builder, {-reach, reach}, real, builder.Temporary(real));
  }
  return Unary(builder, xnn_unary_convert, real, output);
}

Operand Reshape(SubgraphBuilder& builder, const Operand& input, const Operand& output,
                int free_axis) {
  std::vector<size_t> dims = Dims(output.shape);
  if (!dims.empty()) dims[free_axis] = 0;
  builder.Pin(dims);
  builder.Define(xnn_define_static_reshape, dims.size(), dims.data(), input.id, output.id, 0);
  return output;
}

// XNNPACK's own copy will not do. When later releases remove one, they forget that an op may read
// its result twice.
void Copy(SubgraphBuilder& builder, const Operand& input, const Operand& output) {
  Reshape(builder, input, output);
}

Operand Transpose(SubgraphBuilder& builder, const Operand& input, const std::vector<size_t>& order,
                  const Operand& output) {
  builder.Pin(order);
  builder.Define(xnn_define_static_transpose, order.size(), order.data(), input.id, output.id, 0);
  return output;
}

Operand AsFloat(SubgraphBuilder& builder, const Operand& input) {
  if (input.type == xnn_datatype_fp32) return input;
  return Unary(builder, xnn_unary_convert, input, builder.FloatTemporary(input.shape));
}

void ComputeInFloat(SubgraphBuilder& builder, const Operand& output,
                    absl::FunctionRef<void(const Operand& result)> compute) {
  if (output.type == xnn_datatype_fp32) return compute(output);
  const Operand result = builder.FloatTemporary(output.shape);
  compute(result);
  Convert(builder, result, output);
}

}  // namespace gearbox::xnnpack
