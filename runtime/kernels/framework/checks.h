// Checks that many kernels make. `role` names the operand in the message: "the filter".

#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/shape.h"
#include "runtime/c/views/element_type.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox::kernels {

inline constexpr TypeSet kIndexTypes = {kTfLiteInt32, kTfLiteInt64};
inline constexpr TypeSet kQuantizedTypes = {kTfLiteInt8, kTfLiteUInt8, kTfLiteInt16};
// The types whose elements are whole bytes and can be moved without being understood.
inline constexpr TypeSet kPlainTypes = {
    kTfLiteFloat32,      kTfLiteFloat16,   kTfLiteBFloat16, kTfLiteFloat64,   kTfLiteInt8,
    kTfLiteInt16,        kTfLiteInt32,     kTfLiteInt64,    kTfLiteUInt8,     kTfLiteUInt16,
    kTfLiteUInt32,       kTfLiteUInt64,    kTfLiteBool,     kTfLiteComplex64, kTfLiteComplex128,
    kTfLiteFloat8E4M3FN, kTfLiteFloat8E5M2};

// Each of these fails for an omitted tensor.
absl::Status CheckType(absl::string_view role, TensorView tensor, TypeSet allowed);
absl::Status CheckRank(absl::string_view role, TensorView tensor, int min, int max);
inline absl::Status CheckRank(absl::string_view role, TensorView tensor, int rank) {
  return CheckRank(role, tensor, rank, rank);
}
absl::Status CheckShape(absl::string_view role, TensorView tensor, const Shape& expected);
absl::Status CheckElements(absl::string_view role, TensorView tensor, int64_t expected);
// One positive scale for the whole tensor.
absl::Status CheckPerTensorQuantized(absl::string_view role, TensorView tensor);

// Maps an axis in [-rank, rank) to [0, rank).
absl::StatusOr<int> ResolveAxis(int64_t axis, int rank);

// The shape that NumPy's broadcasting gives. It passes Shape::Check.
absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b);

}  // namespace gearbox::kernels
