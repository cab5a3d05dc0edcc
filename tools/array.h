// Tensor values outside an interpreter, in the types that NumPy has.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/shape.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox::tools {

inline constexpr int kMaxArrayGiB = sizeof(size_t) == 8 ? 4 : 1;
inline constexpr size_t kMaxArrayBytes = size_t{kMaxArrayGiB} << 30;

struct Array {
  // All zeros, or empty strings. Fails past the limits above.
  static absl::StatusOr<Array> Make(TfLiteType type, const Shape& shape);

  // For real numbers and bools only. Set rounds and saturates for integer types.
  bool is_real() const;
  double Get(int64_t index) const;
  void Set(int64_t index, double value);

  TfLiteType type = kTfLiteNoType;
  Shape shape;
  std::string bytes;                 // Row-major, in this machine's byte order.
  std::vector<std::string> strings;  // In place of `bytes`, for kTfLiteString.
};

// The type of the arrays that stand for a tensor type: float32 for bfloat16, a whole byte for each
// integer narrower than that, and otherwise the same. Fails for types that have no such stand-in.
absl::StatusOr<TfLiteType> ArrayTypeFor(TfLiteType tensor_type);

// From elements of `tensor_type` that are `bits` apart, as in a tensor's own memory. Not for
// strings.
absl::StatusOr<Array> DecodeElements(TfLiteType tensor_type, const Shape& shape, const char* data,
                                     int bits);

absl::StatusOr<Array> CopyFromTensor(TensorView tensor);

// The tensor must be allocated and have the array's shape and type.
absl::Status CopyToTensor(const Array& array, TensorView tensor);

// "float32 [1, 10]".
std::string TypeAndShape(TfLiteType type, const Shape& shape);

}  // namespace gearbox::tools
