// Both functions are computed from e^-|x| and one reciprocal, and get their sign by symmetry. The
// exponent is split into whole quarters and a small rest. The rest goes through a short series, and
// each set bit of the quarters multiplies the result by a constant. Newton's method gives the
// reciprocal with multiplications only.

#include "runtime/kernels/recurrent/fixed_point.h"

#include <array>
#include <cstdlib>

namespace gearbox::kernels {
namespace {

// Unless stated otherwise, numbers are in units of 2^-15, in which 1 cannot quite be written.
constexpr int32_t kOne = 32767;

constexpr int32_t Fixed(double value, int fraction_bits = 15) {
  const double scaled = value * (1 << fraction_bits);
  return static_cast<int32_t>(scaled < 0 ? scaled - 0.5 : scaled + 0.5);
}

int32_t Times(int32_t a, int32_t b) { return (a * b + (1 << 14)) >> 15; }

// e^x for x in [-1/4, 0), from four terms of the series around -1/8.
int32_t ExpNearZero(int32_t x) {
  constexpr int32_t kAtCentre = Fixed(0.8824969025845955);
  const int32_t d = x + Fixed(0.125);
  const int32_t square = Times(d, d);
  const int32_t higher = RoundingShift(Times(square, square), 2) + Times(square, d);
  const int32_t series = d + RoundingShift(Times(higher, Fixed(1.0 / 3)) + square, 1);
  return std::min(kAtCentre + Times(kAtCentre, series), kOne);
}

// e^-x for a positive x in units of 2^-fraction_bits.
int32_t ExpOfMinus(int32_t x, int fraction_bits) {
  // e to the powers -1/4, -1/2, -1, ..., -16.
  static constexpr std::array<int32_t, 7> kFactors = {
      Fixed(0.7788007830714049), Fixed(0.6065306597126334),  Fixed(0.36787944117144233),
      Fixed(0.1353352832366127), Fixed(0.01831563888873418), Fixed(0.00033546262790251),
      Fixed(0.00000011253517472)};
  const int quarter_bits = fraction_bits - 2;
  const int32_t quarters = (x - 1) >> quarter_bits;
  if (quarters >> kFactors.size() != 0) return 0;
  int32_t result = ExpNearZero(((quarters << quarter_bits) - x) * (1 << (15 - fraction_bits)));
  for (size_t bit = 0; bit < kFactors.size(); ++bit) {
    result = (quarters >> bit & 1) != 0 ? Times(result, kFactors[bit]) : result;
  }
  return result;
}

// 2 / (1 + x) in units of 2^-13, for x in [0, 1], by three steps of Newton's method.
int32_t TwiceReciprocalOfOnePlus(int32_t x) {
  const int32_t half = (x + kOne + 1) / 2;
  int32_t estimate = Fixed(48.0 / 17, 13) + Times(half, Fixed(-32.0 / 17, 13));
  for (int step = 0; step < 3; ++step) {
    estimate += 4 * Times(estimate, Fixed(1, 13) - Times(half, estimate));
  }
  return estimate;
}

}  // namespace

int16_t FixedPointSigmoid(int16_t x) {
  if (x == 0) return Fixed(0.5);
  const int32_t upper = std::min(2 * TwiceReciprocalOfOnePlus(ExpOfMinus(std::abs(x), 12)), kOne);
  return static_cast<int16_t>(x > 0 ? upper : kOne - upper);
}

int16_t FixedPointTanh(int16_t x, int fraction_bits) {
  if (x == 0) return 0;
  const int32_t ratio = TwiceReciprocalOfOnePlus(ExpOfMinus(std::abs(x), fraction_bits - 1));
  const int32_t magnitude = std::min(4 * (ratio - Fixed(1, 13)), kOne);
  return static_cast<int16_t>(x > 0 ? magnitude : -magnitude);
}

}  // namespace gearbox::kernels
