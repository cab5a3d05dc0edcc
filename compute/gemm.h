// The arguments of a matrix product (GEMM), and the layout of its packed weights.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "compute/formats.h"

namespace gearbox::compute {

// Rows of floats that are added to the first columns of a result.
struct Addend {
  const float* data = nullptr;
  ptrdiff_t stride = 0;
  int columns = 0;
};

// out = a * weights + bias, where each row of `a` lies in `segments` runs of `depth` elements.
//
// `a` is floats, 16-bit floats, words, or bytes with kProductFlip. A step of a product takes four
// bytes of a row, but a wide step takes eight, and one of float16 two. Weights are packed in panels
// of PanelVectors() vectors of columns (see VectorStart), as [step][column][element]. They are
// signed bytes beside integers, and else like `a`.
struct GemmParams {
  const void* a;
  const int32_t* row_offsets;
  int rows;
  const int32_t* segment_offsets;
  int segments;
  int depth;  // Whole steps.
  const void* weights;
  const void* bias;  // Float or int32, and padded to one vector at least.
  int columns;
  void* out;  // Likewise. But rows of floats need no padding if StoresPartly().
  ptrdiff_t out_stride;
  Limits limits = {};  // For floats.

  ptrdiff_t step_stride = 1;  // For float sums: in steps, from one of a row to the next. Not 0.
  Addend addend = {};         // For float sums, if StoresPartly(). It comes before the limits.

  // For words.
  int weight_offset = 0;       // Added to each weight.
  int16_t* widened = nullptr;  // Aligned room for one panel as words. Null if they are words.

  // For bytes.
  const int32_t* row_terms = nullptr;  // If given, added to all of a row's sums.
  Rescaling rescaling = {};            // With scales, none above 1, `out` is bytes, and unpadded.
  Dequantization dequantization = {};  // With scales, `out` is floats, and unpadded.
};

inline int VectorsFor(int columns, int lanes) { return (columns + lanes - 1) / lanes; }
// Whether storing part of a vector is as fast as storing all of it.
constexpr bool StoresPartly(int lanes) { return lanes == 16; }
// The width of panel that uses registers best. AVX-512 and NEON have twice as many as AVX2.
constexpr int UsualPanel(int lanes) { return lanes == 16 || kIsArm64 ? 4 : 2; }
constexpr int WidestPanel(int lanes) { return std::max(UsualPanel(lanes), 3); }
// The width of the next panel. It leaves no lone vector, which would use registers worst.
inline int PanelVectors(int vectors_left, int lanes) {
  if (vectors_left <= WidestPanel(lanes)) return vectors_left;
  return std::min(UsualPanel(lanes), vectors_left - 2);
}
// The first column of a vector. The last overlaps the one before, so that no store is partial.
inline int VectorStart(int vector, int columns, int lanes) {
  return std::max(0, std::min(vector * lanes, columns - lanes));
}

// Whether Kernels::multiply_pairs, where there is one, beats multiply_floats.
inline bool SuitsPairs(int columns, int depth) {
  const int rest = columns % 16;
  return depth % 2 == 0 &&
         (columns <= 16 ? depth >= 8
                        : rest >= 1 && rest <= 8 && columns <= 88 && depth >= columns / 3 + 8);
}

// Writes `depth` vectors, `out_stride` apart, with one column in each lane. Spare lanes are zero.
using PackVectorFunction = void(const float* in, ptrdiff_t column_stride, ptrdiff_t depth_stride,
                                int columns, int depth, float* out, ptrdiff_t out_stride);

}  // namespace gearbox::compute
