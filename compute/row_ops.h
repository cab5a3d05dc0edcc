// The arguments of the kernels behind recurrent layers, whose steps are too small to pay for a call
// for each op.

#pragma once

#include <cstdint>

#include "base/fixed_point_multiplier.h"
#include "compute/formats.h"

namespace gearbox::compute {

// One instruction, on the same number of rows in each of its operands: out, a and b.
struct RowOp {
  enum Kind : uint8_t {
    // These are on floats. They read and write whole vectors, row after row, so `out` must be
    // dense, and every operand needs a vector of padding after its last row.
    kAdd,
    kSub,
    kMul,
    kClamp,
    kLogistic,
    kTanh,
    kSplat,  // Repeats the one float in each row of `a`.
    // These touch only their own bytes.
    kCopy,
    kCopyIf,  // Only the rows for which the byte in `b` is not zero.
    kSet,     // To `number`.
    // These are left to the caller.
    kProduct,
    kStep,
    kIntegerLstm,
    kEnd,
  };

  Kind kind;
  int32_t number;
  int32_t rows;
  int32_t row_bytes;
  Limits limits;
  int32_t strides[3];  // In bytes.
  char* data[3];
};

// What follows the products in a step of an LSTM with int8 states, and int16 gates and cells.
struct IntegerLstm {
  // A multiple of every vector's length.
  int padded_cells() const { return (cells + 2 * kMaxLanes - 1) / (2 * kMaxLanes) * 2 * kMaxLanes; }

  int cells;
  int cell_bits;  // The fractional bits of the cell state, from 9 to 15.
  int cell_min;
  int cell_max;
  int zero_point;
  // For the input, forget, cell and output gates. No left shift is above 16.
  FixedPointMultiplier input[4];
  FixedPointMultiplier recurrent[4];
  FixedPointMultiplier hidden;
};

}  // namespace gearbox::compute
