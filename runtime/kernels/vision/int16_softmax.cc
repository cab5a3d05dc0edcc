// Each row takes two passes. The first looks up e^(x - largest) in a table over [-10, 0], and sums
// the results. The sum is split into a power of two and a mantissa, whose reciprocal comes from a
// second table. The second pass multiplies by that and shifts, so no element needs a division.

#include "runtime/kernels/vision/int16_softmax.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/kernels/framework/quantization.h"

namespace gearbox::kernels {
namespace {

constexpr int64_t kInt16Max = 32767;

// A function from [low, high] to [0, 1], as 512 line segments in units of 2^-15.
class SegmentTable {
 public:
  SegmentTable(double (*function)(double), double low, double high) {
    const auto at = [&](double knot) {
      return function(low + knot * (high - low) / kSegments) * 32768;
    };
    for (int i = 0; i <= kSegments; ++i) {
      double value = std::round(at(i));
      if (i < kSegments) {
        // Each knot gives way by half of its segment's error at the midpoint.
        const double error = std::round((value + at(i + 1)) / 2) - std::round(at(i + 0.5));
        value -= std::round(error / 2);
      }
      knots_[i] = static_cast<int16_t>(std::min<double>(value, kInt16Max));
    }
  }

  // `place` runs from 0 at the low end to 65535 at the high end, and is clamped to that.
  int16_t At(int64_t place) const {
    place = std::clamp<int64_t>(place, 0, 65535);
    const int16_t* knot = &knots_[place / 128];
    return static_cast<int16_t>(knot[0] + (((knot[1] - knot[0]) * (place % 128) + 64) >> 7));
  }

 private:
  static constexpr int kSegments = 512;
  std::array<int16_t, kSegments + 1> knots_ = {};
};

}  // namespace

void Int16Softmax(const int16_t* input, int64_t rows, int64_t depth, double scale,
                  int16_t* output) {
  static const SegmentTable kExp([](double x) { return std::exp(x); }, -10, 0);
  static const SegmentTable kReciprocal([](double x) { return 1 / x; }, 1, 2);
  const FixedPointMultiplier to_place(scale / (10.0 / 65535));
  for (int64_t row = 0; row < rows; ++row, input += depth, output += depth) {
    const int16_t largest = *std::max_element(input, input + depth);
    int64_t sum = 0;
    for (int64_t i = 0; i < depth; ++i) {
      output[i] = kExp.At(int64_t{65535} + to_place.Apply(input[i] - largest));
      sum += output[i];
    }
    // The sum, at least 2^14, as a power of two times a mantissa from 1 to 2 in units of 2^-16.
    const int exponent = 63 - __builtin_clzll(sum);
    const int64_t mantissa = (((sum << 17) >> exponent) + 1) / 2;
    const int64_t reciprocal = kReciprocal.At(mantissa - 65536);
    for (int64_t i = 0; i < depth; ++i) {
      const int64_t share = (((output[i] * reciprocal) >> (exponent - 1)) + 1) / 2;
      output[i] = static_cast<int16_t>(std::min(share, kInt16Max));
    }
  }
}

}  // namespace gearbox::kernels
