// Matrix products against packed weights.

#pragma once

#include <cstdint>

namespace gearbox::kernels {

// Weights are packed in panels of this many columns, the last one padded with zeros.
inline constexpr int kPanelWidth = 16;

constexpr int64_t RoundUp(int64_t value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// A depth-by-columns matrix, one panel after another. A float panel is [depth][kPanelWidth]. An
// integer panel is int8 [depth / 2][kPanelWidth][2], with an odd depth padded by the zero point.
struct PackedMatrix {
  int64_t padded_columns() const { return RoundUp(columns, kPanelWidth); }
  int64_t panel_bytes() const { return (integer ? RoundUp(depth, 2) : depth * 4) * kPanelWidth; }

  const char* data = nullptr;
  int64_t depth = 0;
  int64_t columns = 0;
  bool integer = false;
  int16_t zero_point = 0;  // Subtracted from integer weights.
};

// Multiplies `rows` rows, `stride` elements apart, by the weights. Each row of `sums` has
// weights.padded_columns() elements.
//
// With float weights, rows and sums are float. With integer weights, rows are int16 and must be
// readable up to an even depth, and sums are int32 and wrap around.
void Multiply(const void* lhs, int64_t stride, int64_t rows, const PackedMatrix& weights,
              void* sums);

// How many rows to multiply at once, so that they and their sums stay in the cache.
int64_t RowsPerBlock(const PackedMatrix& weights, int64_t total_rows);

}  // namespace gearbox::kernels
