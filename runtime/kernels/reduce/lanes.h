// What the kernels that look for extremes do with vectors.

#pragma once

#include "runtime/kernels/linear/simd.h"

namespace gearbox::kernels {

// Lane by lane. A NaN in `values` is passed over.
template <bool kLargest, typename Vector>
GEARBOX_INLINE Vector Extreme(Vector best, Vector values) {
  return (kLargest ? values > best : values < best) ? values : best;
}

// Gives every lane the extreme of all.
template <bool kLargest, typename Vector>
GEARBOX_INLINE Vector SpreadExtreme(Vector v) {
  v = Extreme<kLargest>(v, __builtin_shufflevector(v, v, 4, 5, 6, 7, 0, 1, 2, 3));
  v = Extreme<kLargest>(v, __builtin_shufflevector(v, v, 2, 3, 0, 1, 6, 7, 4, 5));
  return Extreme<kLargest>(v, __builtin_shufflevector(v, v, 1, 0, 3, 2, 5, 4, 7, 6));
}

}  // namespace gearbox::kernels
