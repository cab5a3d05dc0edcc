// Reading and checking the operands that hold shapes, axes and indices.

#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/shape.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/kernels/framework/op.h"

namespace gearbox::kernels {

// Fails as invalid, where CheckType fails as unsupported.
absl::Status RequireType(absl::string_view role, TensorView tensor, TfLiteType type);
absl::Status RequireOutputType(const Op& op, TfLiteType type);

// Each of these inputs that is present must be int8, int16, int32 or int64.
absl::Status CheckIndexInputs(const Op& op, std::initializer_list<int> inputs);

// Whether it is int8, uint8 or int16 and has a scale; without one, those are plain integers.
bool HasScale(TensorView tensor);

// The next four take tensors that pass CheckIndexInputs. Values beyond 2^31 in magnitude, which no
// size or position can have, read as 2^31, so that arithmetic on them cannot overflow.

// `count` values, in a tensor of any shape.
absl::StatusOr<std::vector<int64_t>> ReadValues(absl::string_view role, TensorView tensor,
                                                int64_t count);
absl::StatusOr<int64_t> ReadValue(absl::string_view role, TensorView tensor);
// One axis, resolved to [0, rank).
absl::StatusOr<int> ReadAxis(TensorView tensor, int rank);
// A vector of dimensions. The result passes Shape::Check.
absl::StatusOr<Shape> ReadShape(absl::string_view role, TensorView tensor);

// Reads a tensor that passes CheckIndexInputs in place.
class IndexReader {
 public:
  explicit IndexReader(TensorView tensor) : data_(tensor.data<void>()), type_(tensor.type()) {}

  int64_t operator[](int64_t position) const {
    if (type_ == kTfLiteInt32) return static_cast<const int32_t*>(data_)[position];
    if (type_ == kTfLiteInt64) return static_cast<const int64_t*>(data_)[position];
    if (type_ == kTfLiteInt16) return static_cast<const int16_t*>(data_)[position];
    return static_cast<const int8_t*>(data_)[position];
  }

 private:
  const void* data_;
  TfLiteType type_;
};

// Stores a value that fits in an int16, int32 or int64 tensor.
inline void WriteIndex(TensorView tensor, int64_t position, int64_t value) {
  if (tensor.type() == kTfLiteInt32) {
    tensor.data<int32_t>()[position] = static_cast<int32_t>(value);
  } else if (tensor.type() == kTfLiteInt64) {
    tensor.data<int64_t>()[position] = value;
  } else {
    tensor.data<int16_t>()[position] = static_cast<int16_t>(value);
  }
}

// Every value of `indices` must be in [0, limit).
absl::Status CheckIndices(TensorView indices, int64_t limit);

// Takes the `depth` values from indices[first] on as a position in the outermost dimensions of
// `shape`, and returns its number in row-major order. Fails if it is outside.
absl::StatusOr<int64_t> FlattenIndex(const IndexReader& indices, int64_t first, int depth,
                                     const Shape& shape);

// Appends dimensions [from, to) of `source` to `shape`.
inline void AppendDims(const Shape& source, int from, int to, Shape& shape) {
  for (int axis = from; axis < to; ++axis) shape.Append(source[axis]);
}

// `shape` with a new dimension at `axis`, or without the one there.
Shape InsertDim(const Shape& shape, int axis, int64_t size);
Shape RemoveDim(const Shape& shape, int axis);

}  // namespace gearbox::kernels
