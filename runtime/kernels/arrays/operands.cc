#include "runtime/kernels/arrays/operands.h"

#include <algorithm>

#include "base/status_macros.h"
#include "runtime/kernels/framework/checks.h"

namespace gearbox::kernels {
namespace {

absl::Status IndexOutside(int64_t index, int64_t limit) {
  return Invalid("index ", index, " is outside [0, ", limit, ")");
}

}  // namespace

absl::Status RequireType(absl::string_view role, TensorView tensor, TfLiteType type) {
  if (tensor.type() == type) return absl::OkStatus();
  return Invalid(role, " is ", TypeName(tensor.type()), ", but must be ", TypeName(type));
}

absl::Status RequireOutputType(const Op& op, TfLiteType type) {
  return RequireType("the output", op.output(), type);
}

absl::Status CheckIndexInputs(const Op& op, std::initializer_list<int> inputs) {
  for (const int index : inputs) {
    if (!op.input(index).present()) continue;
    GEARBOX_RETURN_IF_ERROR(CheckType(absl::StrCat("input ", index), op.input(index),
                                      kIndexTypes | TypeSet{kTfLiteInt16, kTfLiteInt8}));
  }
  return absl::OkStatus();
}

bool HasScale(TensorView tensor) {
  return kQuantizedTypes.contains(tensor.type()) && (tensor.scale() > 0 || tensor.is_per_channel());
}

absl::StatusOr<std::vector<int64_t>> ReadValues(absl::string_view role, TensorView tensor,
                                                int64_t count) {
  GEARBOX_RETURN_IF_ERROR(CheckElements(role, tensor, count));
  std::vector<int64_t> values = tensor.ReadIntegers();
  for (int64_t& value : values) value = std::clamp(value, -kMaxElements - 1, kMaxElements + 1);
  return values;
}

absl::StatusOr<int64_t> ReadValue(absl::string_view role, TensorView tensor) {
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<int64_t> values, ReadValues(role, tensor, 1));
  return values[0];
}

absl::StatusOr<int> ReadAxis(TensorView tensor, int rank) {
  GEARBOX_ASSIGN_OR_RETURN(const int64_t axis, ReadValue("the axis", tensor));
  return ResolveAxis(axis, rank);
}

absl::StatusOr<Shape> ReadShape(absl::string_view role, TensorView tensor) {
  GEARBOX_RETURN_IF_ERROR(CheckRank(role, tensor, 1));
  const Shape shape(absl::Span<const int64_t>(tensor.ReadIntegers()));
  GEARBOX_RETURN_IF_ERROR(shape.Check());
  return shape;
}

absl::Status CheckIndices(TensorView indices, int64_t limit) {
  const IndexReader reader(indices);
  for (int64_t i = 0, count = indices.elements(); i < count; ++i) {
    if (reader[i] < 0 || reader[i] >= limit) return IndexOutside(reader[i], limit);
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> FlattenIndex(const IndexReader& indices, int64_t first, int depth,
                                     const Shape& shape) {
  int64_t flat = 0;
  for (int axis = 0; axis < depth; ++axis) {
    const int64_t index = indices[first + axis];
    if (index < 0 || index >= shape[axis]) return IndexOutside(index, shape[axis]);
    flat = flat * shape[axis] + index;
  }
  return flat;
}

Shape InsertDim(const Shape& shape, int axis, int64_t size) {
  Shape result;
  AppendDims(shape, 0, axis, result);
  result.Append(size);
  AppendDims(shape, axis, shape.rank(), result);
  return result;
}

Shape RemoveDim(const Shape& shape, int axis) {
  Shape result;
  AppendDims(shape, 0, axis, result);
  AppendDims(shape, axis + 1, shape.rank(), result);
  return result;
}

}  // namespace gearbox::kernels
