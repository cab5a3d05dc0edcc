#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "base/shape.h"
#include "runtime/kernels/framework/op.h"

namespace gearbox::kernels {

// A node as a batch of products of [rows, depth] by [depth, columns].
struct ProductShape {
  static absl::StatusOr<ProductShape> OfFullyConnected(const Op& op);
  static absl::StatusOr<ProductShape> OfBatchMatMul(const Op& op);

  // Which matrix of an operand is broadcast to product `batch`.
  int64_t LeftMatrix(int64_t batch) const;
  int64_t RightMatrix(int64_t batch) const;

  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  // Whether an operand is stored with its two axes exchanged.
  bool is_left_transposed = false;
  bool is_right_transposed = false;
  Shape output;  // Unchecked.
  Shape batches;
  Shape left_batches;
  Shape right_batches;
};

}  // namespace gearbox::kernels
