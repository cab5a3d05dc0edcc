// The larger and the smaller of two numbers, or NaN if either is. std::max and std::min keep a NaN
// only in their first operand. Loops over these vectorise.

#pragma once

#include <cmath>
#include <type_traits>

namespace gearbox {

template <typename T>
T Maximum(T a, T b) {
  const T larger = a > b ? a : b;
  if constexpr (std::is_floating_point_v<T>) return std::isnan(a) ? a : larger;
  return larger;
}

template <typename T>
T Minimum(T a, T b) {
  const T smaller = a < b ? a : b;
  if constexpr (std::is_floating_point_v<T>) return std::isnan(a) ? a : smaller;
  return smaller;
}

}  // namespace gearbox
