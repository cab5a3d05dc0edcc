#include "acceleration/validation/difference.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gearbox {
namespace {

// Most of a cache is the same on every back end.
constexpr int64_t kSkippedAtOnce = 64;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLargestHalf = 65504;

double Distance(double actual, double expected) {
  if (std::isfinite(expected)) {
    return std::isfinite(actual) ? std::abs(actual - expected) : kInfinity;
  }
  // Back ends differ in whether they keep NaN, and in where they saturate.
  if (std::isnan(expected) || std::isnan(actual)) return 0;
  return (expected > 0 ? actual : -actual) >= kLargestHalf ? 0 : kInfinity;
}

}  // namespace

Difference FindDifference(TfLiteType type, std::string_view actual, std::string_view expected) {
  if (actual == expected) return {};
  const Numbers got(type, actual.data(), actual.size());
  const Numbers wanted(type, expected.data(), expected.size());
  if (wanted.size() == 0) return {kInfinity};
  const size_t width = expected.size() / wanted.size();
  const bool may_round = !wanted.is_float() && width == sizeof(int64_t);
  Difference worst;
  double sum = 0;
  double squares = 0;
  for (int64_t i = 0; i < wanted.size(); ++i) {
    const auto are_same = [&](int64_t count) {
      return actual.substr(i * width, count * width) == expected.substr(i * width, count * width);
    };
    if (i % kSkippedAtOnce == 0 && are_same(kSkippedAtOnce)) {
      i += kSkippedAtOnce - 1;
      continue;
    }
    double error = Distance(got.Get(i), wanted.Get(i));
    if (may_round && !are_same(1)) error = std::max(error, 1.0);
    if (error > worst.error) worst = {error, i, 0, got.Get(i), wanted.Get(i)};
    sum += error;
    squares += error * error;
  }
  worst.squares = squares;
  worst.mean = sum / static_cast<double>(wanted.size());
  return worst;
}

double LargestFiniteDistance(const Numbers& numbers, double origin) {
  double largest = 0;
  for (int64_t i = 0; i < numbers.size(); ++i) {
    const double size = std::abs(numbers.Get(i) - origin);
    if (size < kInfinity) largest = std::max(largest, size);
  }
  return largest;
}

double SumOfFiniteSquares(const Numbers& numbers, double origin) {
  double sum = 0;
  for (int64_t i = 0; i < numbers.size(); ++i) {
    const double size = std::abs(numbers.Get(i) - origin);
    if (size < kInfinity) sum += size * size;
  }
  return sum;
}

}  // namespace gearbox
