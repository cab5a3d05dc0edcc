// The arithmetic that quantised kernels share. All of it is defined for any input, NaN included.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "absl/status/statusor.h"
#include "base/fixed_point_multiplier.h"
#include "runtime/c/builtin_op_data.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox::kernels {

template <typename T>
struct Range {
  T Clamp(T value) const { return std::min(std::max(value, min), max); }

  T min;
  T max;
};

// The bounds that a fused activation puts on real values. Fails for one that is not a clamp.
absl::StatusOr<Range<float>> ActivationRange(TfLiteFusedActivation activation);

// The same as stored values of `output`, an int8, uint8 or int16 tensor with a positive scale.
absl::StatusOr<Range<int32_t>> QuantizedActivationRange(TfLiteFusedActivation activation,
                                                        TensorView output);

// Rounds halves away from zero, adds the zero point and saturates. NaN gives the lowest value.
template <typename T>
T RoundToQuantized(float scaled, int32_t zero_point) {
  static_assert(sizeof(T) <= 2, "float must hold the limits exactly");
  const auto low = static_cast<float>(std::numeric_limits<T>::min() - zero_point);
  const auto high = static_cast<float>(std::numeric_limits<T>::max() - zero_point);
  const float clamped = std::min(high, std::max(low, scaled));
  // The largest float below a half, so that truncation rounds as std::round does, and vectorises.
  return static_cast<T>(static_cast<int32_t>(clamped + std::copysign(0.49999997F, clamped)) +
                        zero_point);
}

}  // namespace gearbox::kernels
