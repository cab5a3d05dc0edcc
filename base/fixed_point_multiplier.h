#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace gearbox {

// Multiplies integers by a real factor in fixed point, with TFLite's two roundings.
class FixedPointMultiplier {
 public:
  FixedPointMultiplier() = default;
  // Factors that are not positive, or too small to matter, give 0; huge ones saturate.
  explicit FixedPointMultiplier(double factor);

  int32_t Apply(int32_t value) const {
    const int64_t widened = Saturate(int64_t{value} * (int64_t{1} << left_shift_));
    const int64_t high = (widened * mantissa_ + (int64_t{1} << 30)) >> 31;
    // Halves round away from zero here.
    const int64_t half = (int64_t{1} << right_shift_) >> 1;
    return static_cast<int32_t>((high + half - (high < 0 && half != 0 ? 1 : 0)) >> right_shift_);
  }

  // The same for a value that may not fit 32 bits. The result saturates.
  int32_t ApplyWide(int64_t value) const {
    return value == Saturate(value) ? Apply(static_cast<int32_t>(value)) : ApplyToLarge(value);
  }

  // The parts, for vector code that does the same.
  int32_t mantissa() const { return mantissa_; }
  int left_shift() const { return left_shift_; }
  int right_shift() const { return right_shift_; }

 private:
  int32_t ApplyToLarge(int64_t value) const;
  static int64_t Saturate(int64_t value) {
    return std::clamp<int64_t>(value, std::numeric_limits<int32_t>::min(),
                               std::numeric_limits<int32_t>::max());
  }

  int32_t mantissa_ = 0;  // In units of 2^-31.
  int left_shift_ = 0;
  int right_shift_ = 0;
};

}  // namespace gearbox
