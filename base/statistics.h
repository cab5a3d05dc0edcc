// Order statistics. No value may be NaN, and each function gives 0 for no values.

#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace gearbox {

// Of an even count, the mean of the two in the middle.
inline double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// The least value that `percent` (1 to 100) of the values do not exceed: the nearest-rank method.
inline double Percentile(std::vector<double> values, size_t percent) {
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end());
  return values[(values.size() * percent + 99) / 100 - 1];
}

}  // namespace gearbox
