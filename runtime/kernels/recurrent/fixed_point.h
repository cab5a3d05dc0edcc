// 16-bit fixed-point functions that round at each step as TFLite's integer LSTM does. Exact
// functions would differ in the last bits, and a recurrence carries such differences forward.

#pragma once

#include <algorithm>
#include <cstdint>

namespace gearbox::kernels {

inline int16_t SaturateToInt16(int64_t value) {
  return static_cast<int16_t>(std::clamp<int64_t>(value, -32768, 32767));
}

// Divides by 2^shift, for a positive shift. Halves round away from zero.
inline int32_t RoundingShift(int32_t value, int shift) {
  return (value + (1 << (shift - 1)) - (value < 0 ? 1 : 0)) >> shift;
}

// Results are in units of 2^-15. The argument of Sigmoid is in units of 2^-12.
int16_t FixedPointSigmoid(int16_t x);
// The argument is in units of 2^-fraction_bits, from 9 to 15.
int16_t FixedPointTanh(int16_t x, int fraction_bits);

}  // namespace gearbox::kernels
