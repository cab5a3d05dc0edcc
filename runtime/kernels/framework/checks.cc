#include "runtime/kernels/framework/checks.h"

#include <algorithm>

#include "base/status_macros.h"

namespace gearbox::kernels {
namespace {

absl::Status Missing(absl::string_view role) { return Invalid(role, " is missing"); }

}  // namespace

absl::Status CheckType(absl::string_view role, TensorView tensor, TypeSet allowed) {
  if (!tensor.present()) return Missing(role);
  if (allowed.contains(tensor.type())) return absl::OkStatus();
  return Unsupported(role, " is ", TypeName(tensor.type()), " (supported: ", allowed.ToString(),
                     ")");
}

absl::Status CheckRank(absl::string_view role, TensorView tensor, int min, int max) {
  if (!tensor.present()) return Missing(role);
  if (tensor.rank() >= min && tensor.rank() <= max) return absl::OkStatus();
  return Invalid(role, " has shape ", tensor.shape(), ", but its rank must be ", min,
                 min == max ? "" : absl::StrCat(" to ", max));
}

absl::Status CheckShape(absl::string_view role, TensorView tensor, const Shape& expected) {
  if (!tensor.present()) return Missing(role);
  if (tensor.shape() == expected) return absl::OkStatus();
  return Invalid(role, " has shape ", tensor.shape(), ", but must have ", expected);
}

absl::Status CheckElements(absl::string_view role, TensorView tensor, int64_t expected) {
  if (!tensor.present()) return Missing(role);
  if (tensor.elements() == expected) return absl::OkStatus();
  return Invalid(role, " has shape ", tensor.shape(), ", but must have ", expected,
                 expected == 1 ? " element" : " elements");
}

absl::Status CheckPerTensorQuantized(absl::string_view role, TensorView tensor) {
  if (!tensor.present()) return Missing(role);
  if (tensor.is_per_channel()) return Unsupported(role, " is quantised per channel");
  if (tensor.scale() > 0) return absl::OkStatus();
  return Invalid(role, " is ", TypeName(tensor.type()), " but has no positive quantisation scale");
}

absl::StatusOr<int> ResolveAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return Invalid("axis ", axis, " is out of range for rank ", rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b) {
  const int rank = std::max(a.rank(), b.rank());
  Shape result = a.Extended(rank);
  const Shape other = b.Extended(rank);
  for (int axis = 0; axis < rank; ++axis) {
    if (result[axis] == 1) {
      result[axis] = other[axis];
    } else if (other[axis] != 1 && other[axis] != result[axis]) {
      return Invalid("shapes ", a, " and ", b, " do not broadcast");
    }
  }
  GEARBOX_RETURN_IF_ERROR(result.Check());
  return result;
}

}  // namespace gearbox::kernels
