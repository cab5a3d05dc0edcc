// The inner loops of the runtime's plain kernels. Unlike those of kernels.h, they run on every
// processor, take any sizes, and are small enough for every program to link.

#pragma once

#include <cstdint>

#include "compute/packing.h"

namespace gearbox::compute {

// A depth-by-columns matrix, packed in an order that suits this processor.
struct PackedMatrix {
  int64_t padded_columns() const { return (columns + kMaxLanes - 1) / kMaxLanes * kMaxLanes; }
  // Integers are multiplied in pairs.
  int64_t padded_depth() const { return integer ? depth + depth % 2 : depth; }
  int64_t column_bytes() const { return padded_depth() * (integer ? 1 : 4); }
  int64_t bytes() const { return padded_columns() * column_bytes(); }

  const char* data = nullptr;
  int64_t depth = 0;
  int64_t columns = 0;
  bool integer = false;    // Whether the weights are int8 rather than float.
  int16_t zero_point = 0;  // Subtracted from integer weights.
};

// Writes the shape.bytes() that `shape` needs as its data. An integer weight is the int8 whose bits
// are (byte ^ flip).
void Pack(const void* weights, Strides strides, uint8_t flip, const PackedMatrix& shape,
          char* packed);

// Multiplies `rows` rows, `stride` elements apart, by the weights. Each row of `sums` has
// weights.padded_columns() elements, and those past the last column may hold anything.
//
// With float weights, rows and sums are float. With integer weights, rows are int16 and must be
// readable up to an even depth, and sums are int32 and wrap around.
void Multiply(const void* lhs, int64_t stride, int64_t rows, const PackedMatrix& weights,
              void* sums);

// These work in place or not, and a NaN stays NaN. The first three are good to a few units in the
// last place. Exp saturates at e^88, and gives 0 below about -87.7.
void Exp(const float* in, int64_t count, float* out);
void Logistic(const float* in, int64_t count, float* out);
void Tanh(const float* in, int64_t count, float* out);
void Gelu(const float* in, int64_t count, float* out);

}  // namespace gearbox::compute
