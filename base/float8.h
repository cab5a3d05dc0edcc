// Conversions between float and the two 8-bit formats. E5M2 is laid out as IEEE 754's formats are.
// E4M3FN has no infinity, and uses all but one code of its highest exponent for numbers.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace gearbox {

template <int kMantissaBits>
class Float8 {
 public:
  Float8() = default;

  // Rounds to nearest, ties to even. Overflow gives infinity, or NaN where there is none.
  explicit Float8(float value) : bits_(std::signbit(value) ? 0x80 : 0) {
    if (!std::isfinite(value)) {
      bits_ |= std::isnan(value) ? 0x7F : kOverflow;
      return;
    }
    const float magnitude = std::abs(value);
    const int exponent = std::max(std::ilogb(magnitude), kLeastExponent);
    // With the leading one, which carries into the exponent's field.
    const auto steps = static_cast<int>(std::rint(std::ldexp(magnitude, kMantissaBits - exponent)));
    bits_ |= std::min(((exponent - kLeastExponent) << kMantissaBits) + steps, kOverflow);
  }

  explicit operator float() const {
    const int code = bits_ & 0x7F;
    const int shift = std::max((code >> kMantissaBits) - 1, 0);
    float magnitude = std::ldexp(static_cast<float>(code - (shift << kMantissaBits)),
                                 kLeastExponent + shift - kMantissaBits);
    if (code >= kOverflow) magnitude = code == kOverflow && kHasInfinity ? INFINITY : NAN;
    return bits_ == code ? magnitude : -magnitude;
  }

 private:
  static constexpr bool kHasInfinity = kMantissaBits == 2;
  static constexpr int kOverflow = kHasInfinity ? 0x7C : 0x7F;
  static constexpr int kLeastExponent = 2 - (64 >> kMantissaBits);  // Of a normal number.

  uint8_t bits_;
};

using Float8E4M3FN = Float8<3>;
using Float8E5M2 = Float8<2>;

}  // namespace gearbox
