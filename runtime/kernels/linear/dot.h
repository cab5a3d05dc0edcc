// Loops over two rows of floats, for Vectorized.

#pragma once

#include <array>
#include <cstdint>
#include <numeric>

#include "runtime/kernels/linear/simd.h"

namespace gearbox::kernels {

GEARBOX_INLINE float Dot(const float* a, const float* b, int64_t count) {
  // Separate sums, since the compiler may not reorder one.
  constexpr int kSums = 16;
  std::array<float, kSums> sums = {};
  int64_t i = 0;
  for (; i + kSums <= count; i += kSums) {
    for (int lane = 0; lane < kSums; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  return std::inner_product(a + i, a + count, b + i,
                            std::accumulate(sums.begin(), sums.end(), 0.0F));
}

GEARBOX_INLINE void AddMultiple(float factor, const float* row, int64_t count,
                                float* __restrict sums) {
  for (int64_t i = 0; i < count; ++i) sums[i] += factor * row[i];
}

}  // namespace gearbox::kernels
