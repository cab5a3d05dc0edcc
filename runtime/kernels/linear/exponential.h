// Exponential functions on vectors, good to a few units in the last place. A NaN stays NaN.

#pragma once

#include "runtime/kernels/linear/simd.h"

namespace gearbox::kernels {

// e^x, as power * (1 + rest). The power of two is 0 for x below about -87.7.
struct ExponentialParts {
  Lanes<float> power;
  Lanes<float> rest;
};

GEARBOX_INLINE ExponentialParts SplitExponential(Lanes<float> x) {
  x = Clamp<float>(x, -88, 88);
  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits; 127 is the exponent bias.
  constexpr float kRounder = 0x1.8p23F + 127;
  const Lanes<float> shifted = x * 1.44269504F + kRounder;
  const Lanes<float> n = shifted - kRounder;
  // ln 2 in two parts, of which the first multiplies exactly.
  const Lanes<float> r = x - n * 0.693359375F + n * 2.12194440e-4F;
  Lanes<float> series = r * (1.0F / 5040) + 1.0F / 720;
  series = series * r + 1.0F / 120;
  series = series * r + 1.0F / 24;
  series = series * r + 1.0F / 6;
  series = series * r + 0.5F;
  return {reinterpret_cast<Lanes<float>>(reinterpret_cast<Lanes<uint32_t>>(shifted) << 23),
          series * r * r + r};
}

// Saturates at e^88.
GEARBOX_INLINE Lanes<float> Exp(Lanes<float> x) {
  const ExponentialParts parts = SplitExponential(x);
  return parts.power * parts.rest + parts.power;
}

GEARBOX_INLINE Lanes<float> Sigmoid(Lanes<float> x) { return 1.0F / (1.0F + Exp(-x)); }

GEARBOX_INLINE Lanes<float> Tanh(Lanes<float> x) {
  const ExponentialParts parts = SplitExponential(x + x);
  const Lanes<float> less_one = parts.power * parts.rest + (parts.power - 1.0F);
  return less_one / (less_one + 2.0F);
}

}  // namespace gearbox::kernels
