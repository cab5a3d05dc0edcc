#include "runtime/kernels/linear/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "base/extremes.h"
#include "base/status_macros.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/quantization.h"
#include "runtime/kernels/linear/simd.h"
#include "runtime/kernels/linear/small_code.h"

namespace gearbox::kernels {
namespace {

constexpr TypeSet kNarrowWeights = {kTfLiteInt8, kTfLiteInt4, kTfLiteInt2};

TypeSet WeightTypesFor(TfLiteType input) {
  switch (input) {
    case kTfLiteFloat32:
      return kNarrowWeights | kFloatWeights | TypeSet{kTfLiteUInt8};
    case kTfLiteUInt8:
      return {kTfLiteUInt8};
    case kTfLiteInt16:
      return kNarrowWeights | TypeSet{kTfLiteInt16};
    default:
      return kNarrowWeights;
  }
}

TypeSet BiasTypesFor(TfLiteType input) {
  if (input == kTfLiteFloat32) return kFloatWeights;
  return input == kTfLiteInt16 ? kIndexTypes : TypeSet{kTfLiteInt32};
}

GEARBOX_SMALL_CODE absl::Status CheckWeightQuantization(const Operands& operands) {
  const TensorView weights = operands.weights;
  if (weights.blockwise() != nullptr) return absl::OkStatus();
  if (!weights.is_quantized() && operands.output.type() != kTfLiteInt32) {
    return Invalid("the weights are ", TypeName(weights.type()), " but have no quantisation scale");
  }
  if (weights.is_per_channel() && weights.quantized_axis() != operands.channel_axis) {
    return Invalid("the weights are quantised along axis ", weights.quantized_axis(),
                   ", but their output channels are axis ", operands.channel_axis);
  }
  if (!weights.is_per_channel()) return absl::OkStatus();
  const auto& affine = *static_cast<TfLiteAffineQuantization*>(weights.raw()->quantization.params);
  // A list equals itself shifted by one only if all its items are equal.
  const absl::Span<const int> points = AsSpan(affine.zero_point);
  if (points.empty() || std::equal(points.begin() + 1, points.end(), points.begin())) {
    return absl::OkStatus();
  }
  return Unsupported("the weights have a different zero point for each channel");
}

template <typename T, typename Staged>
GEARBOX_INLINE void Centre(const void* values, int64_t count, int32_t zero_point, void* staged) {
  const auto* __restrict from = static_cast<const T*>(values);
  auto* __restrict to = static_cast<Staged*>(staged);
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<Staged>(from[i] - zero_point);
}

// The smallest range that holds zero and all values. Its upper end is NaN if any value is.
GEARBOX_INLINE Range<float> RangeOf(const float* values, int64_t count) {
  Lanes<float> low = {};
  Lanes<float> high = {};
  Lanes<int32_t> unordered = {};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Lanes<float> lanes = Load(values + i);
    low = lanes < low ? lanes : low;
    high = lanes > high ? lanes : high;
    unordered |= IsNan(lanes);
  }
  Range<float> range = {0, 0};
  for (int lane = 0; lane < kLanes; ++lane) {
    range = {std::min(range.min, float{low[lane]}),
             Maximum<float>(range.max, unordered[lane] != 0 ? NAN : high[lane])};
  }
  for (; i < count; ++i) range = {std::min(range.min, values[i]), Maximum(range.max, values[i])};
  return range;
}

GEARBOX_INLINE void Quantize(const float* values, int64_t count, float inverse_scale,
                             int zero_point, int16_t* staged) {
  for (int64_t i = 0; i < count; ++i) {
    const float scaled = values[i] * inverse_scale;
    staged[i] = static_cast<int16_t>(
        RoundToQuantized<int8_t>(scaled + static_cast<float>(zero_point), 0) - zero_point);
  }
}

}  // namespace

GEARBOX_SMALL_CODE absl::StatusOr<Arithmetic> ChooseArithmetic(const Operands& operands,
                                                               TypeSet other_outputs) {
  GEARBOX_RETURN_IF_ERROR(CheckType("the input", operands.input, kLinearTypes));
  const TfLiteType type = operands.input.type();
  GEARBOX_RETURN_IF_ERROR(CheckType("the weight tensor", operands.weights, WeightTypesFor(type)));
  if (operands.bias.present()) {
    GEARBOX_RETURN_IF_ERROR(CheckType("the bias", operands.bias, BiasTypesFor(type)));
  }
  if (type == kTfLiteFloat32) other_outputs = {};
  GEARBOX_RETURN_IF_ERROR(CheckType("the output", operands.output, other_outputs | TypeSet{type}));
  GEARBOX_RETURN_IF_ERROR(ActivationRange(operands.activation).status());
  if (kFloatWeights.contains(operands.weights.type())) return Arithmetic::kFloat;
  GEARBOX_RETURN_IF_ERROR(CheckWeightQuantization(operands));
  if (type == kTfLiteFloat32) return Arithmetic::kDynamic;
  if (operands.output.type() != kTfLiteInt32) {
    GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the input", operands.input));
    GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the output", operands.output));
  }
  return type == kTfLiteInt16 ? Arithmetic::kWide : Arithmetic::kInteger;
}

GEARBOX_SMALL_CODE absl::Status CheckChannels(const Operands& operands, int64_t channels) {
  const auto scales = static_cast<int64_t>(operands.weights.scales().size());
  if (scales > 1 && channels % scales != 0) {
    return Invalid("the weights have ", scales, " scales for ", channels, " output channels");
  }
  if (!operands.bias.present()) return absl::OkStatus();
  return CheckElements("the bias", operands.bias, channels);
}

float Stage(Arithmetic arithmetic, TensorView input, const void* values, int64_t count,
            bool asymmetric, void* staged) {
  if (arithmetic == Arithmetic::kDynamic) {
    return QuantizeDynamically(static_cast<const float*>(values), count, asymmetric,
                               static_cast<int16_t*>(staged));
  }
  if (input.type() == kTfLiteInt8) {
    Vectorized<Centre<int8_t, int16_t>>(values, count, input.zero_point(), staged);
  } else if (input.type() == kTfLiteUInt8) {
    Vectorized<Centre<uint8_t, int16_t>>(values, count, input.zero_point(), staged);
  } else if (input.type() == kTfLiteInt16) {
    Centre<int16_t, float>(values, count, input.zero_point(), staged);
  }
  return 1;
}

GEARBOX_SMALL_CODE float QuantizeDynamically(const float* values, int64_t count, bool asymmetric,
                                             int16_t* staged) {
  // An infinite scale times a sum of zero would be NaN.
  constexpr float kLargest = 0x1.Fp127F;
  Range<float> range = Vectorized<RangeOf>(values, count);
  range = {std::max(range.min, -kLargest), std::min(range.max, kLargest)};
  if (!(range.min < range.max)) {
    std::fill_n(staged, count, 0);
    return std::isnan(range.max) ? range.max : 1;
  }
  if (!asymmetric) {
    const float magnitude = std::max(-range.min, range.max);
    Vectorized<Quantize>(values, count, 127 / magnitude, 0, staged);
    return magnitude / 127;
  }
  const double step = (double{range.max} - range.min) / 255;
  const auto scale = static_cast<float>(step);
  const double zero_point = std::fmin(std::fmax(std::round(127 - range.max / step), -128), 127);
  Vectorized<Quantize>(values, count, 1 / scale, static_cast<int>(zero_point), staged);
  return scale;
}

}  // namespace gearbox::kernels
