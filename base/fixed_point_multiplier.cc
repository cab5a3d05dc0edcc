#include "base/fixed_point_multiplier.h"

#include <cmath>

namespace gearbox {

FixedPointMultiplier::FixedPointMultiplier(double factor) {
  constexpr double kOne = 0x1p31;
  if (!(factor >= 0x1p-32)) return;
  int exponent = 0;
  double mantissa = std::round(std::frexp(std::min(factor, 0x1p30), &exponent) * kOne);
  if (mantissa == kOne) {
    mantissa /= 2;
    ++exponent;
  }
  mantissa_ = static_cast<int32_t>(mantissa);
  left_shift_ = std::max(exponent, 0);
  right_shift_ = std::max(-exponent, 0);
}

int32_t FixedPointMultiplier::ApplyToLarge(int64_t value) const {
  const double product =
      std::ldexp(static_cast<double>(value) * mantissa_, left_shift_ - right_shift_ - 31);
  return static_cast<int32_t>(std::clamp(std::round(product), -0x1p31, 0x1p31 - 1));
}

}  // namespace gearbox
