// The arguments of products that read their weights where the model stores them.

#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/formats.h"

namespace gearbox::compute {

// How many weights share a byte.
constexpr int PlanesOf(Encoding type) { return BitsOf(type) < 8 ? 8 / BitsOf(type) : 1; }

// The least depth of a Matrix, beside activations of the encoding `left`.
constexpr int LeastDepth(Encoding type, Encoding left, int lanes) {
  return lanes * 32 / BitsOf(left) * PlanesOf(type);
}

// Weights as [column][depth]. Beside floats they are float32, float16, int8 or int4. Beside words
// or bytes they are int8, int4 or int2. Each column starts on a whole byte.
struct Matrix {
  const void* data;
  Encoding type;
  int depth;
  ptrdiff_t stride;               // From one column to the next.
  const float* scales = nullptr;  // By column.
  // Or, beside words and bytes, a scale for each `block` weights, which is a power of two from 16
  // up. They are [column][depth / block], with one vector of padding at the end.
  int block = 0;
  const void* block_scales = nullptr;
  bool has_half_scales = false;  // Only for a single row. Otherwise they are float32.
};

// One row times at least four columns. `out` is floats, unless the row is words and the weights are
// int8 without scales. It then holds the int32 sums.
struct GemvParams {
  const void* a;  // As SplitIntoPlanes leaves it.
  Encoding left;  // Of `a`. With scales: floats, or Kernels::left_integers.
  Matrix weights;
  int columns;
  const void* bias;  // As `out`. For floats it may be null.
  void* out;
  Limits limits = {};
  RowScale row_scale = {1, 0};
  Format byte_format = {};  // Of the weights, for int32 sums.
  // For a row of bytes: as in StreamedProduct. If it is null, the zero point is ignored.
  const float* weight_sums = nullptr;
};

// The most columns that a tile of a StreamedProduct has.
inline constexpr int kMostTileColumns = 8;

// The rows of one panel times at least max(lanes, kMostTileColumns) columns. The weights' stride is
// their depth, which is a multiple of four.
struct StreamedProduct {
  // Aligned, and as [step][row], where a step is four bytes of a row. The rows are padded to whole
  // vectors, and fill at most UsualPanel() of them.
  const void* panel;
  Encoding left;  // As in GemvParams.
  int rows;
  Matrix weights;
  int columns;
  void* unpacked;  // Room for kMostTileColumns columns, in the encoding `left`.
  float* sums;     // As [column][row], with the panel's padding.
  // For summing: whole panels that follow each other can share the unpacking of their weights.
  int panels = 1;
  ptrdiff_t sums_stride = 0;    // From one panel's sums to the next.
  bool has_wide_steps = false;  // From Kernels::widen_steps. The depth is then a multiple of eight.

  // For finishing.
  const float* steps = nullptr;  // These two are by row, with its padding, unless `left` is floats.
  const float* zero_points = nullptr;  // As in RowScale.
  const float* weight_sums = nullptr;  // For bytes: by column, with the scales of blocks applied.
  const float* bias = nullptr;
  Limits limits = {};
  float* out = nullptr;
  ptrdiff_t out_stride = 0;
};

}  // namespace gearbox::compute
