#include "runtime/kernels/stablehlo/index_map.h"

#include <algorithm>

#include "base/status_macros.h"

namespace gearbox::kernels {
namespace {

// A bit for each axis of the list.
absl::StatusOr<uint32_t> ToSet(const AxisList& list, int rank) {
  uint32_t set = 0;
  for (const int64_t axis : list.axes) {
    if (axis < 0 || axis >= rank) {
      return Invalid(list.name, " has axis ", axis, ", which is outside [0, ", rank, ")");
    }
    if ((set >> axis & 1U) != 0) return Invalid(list.name, " has axis ", axis, " twice");
    set |= 1U << axis;
  }
  return set;
}

}  // namespace

absl::StatusOr<IndexMap> IndexMap::Make(const DimensionNumbers& numbers, const Shape& operand,
                                        const Shape& indices) {
  const int64_t vector_axis = numbers.index_vector_axis;
  if (vector_axis < 0 || vector_axis > indices.rank()) {
    return Invalid("index_vector_dim is ", vector_axis, ", but the indices have shape ", indices);
  }
  // One past the last axis means that each index is a vector by itself.
  const bool has_vectors = vector_axis < indices.rank();
  const int64_t components = has_vectors ? indices[static_cast<int>(vector_axis)] : 1;
  const absl::Span<const int64_t> starts = numbers.start_axes.axes;
  if (static_cast<int64_t>(starts.size()) != components) {
    return Invalid(numbers.start_axes.name, " has ", starts.size(), " axes, but an index has ",
                   components, " components");
  }
  const absl::Span<const int64_t> window_axes = numbers.window_axes.axes;
  if (static_cast<int>(window_axes.size() + numbers.collapsed_axes.axes.size()) != operand.rank()) {
    return Invalid(numbers.window_axes.name, " and ", numbers.collapsed_axes.name,
                   " must together have an entry for each axis of shape ", operand);
  }
  if (!std::is_sorted(window_axes.begin(), window_axes.end())) {
    return Invalid(numbers.window_axes.name, " is not in rising order");
  }
  const int rank = static_cast<int>(window_axes.size()) + indices.rank() - (has_vectors ? 1 : 0);
  if (rank > kMaxRank) return OverLimit("its windows are over the limit of ", kMaxRank, " axes");
  GEARBOX_RETURN_IF_ERROR(ToSet(numbers.start_axes, operand.rank()).status());
  GEARBOX_ASSIGN_OR_RETURN(const uint32_t collapsed, ToSet(numbers.collapsed_axes, operand.rank()));
  GEARBOX_ASSIGN_OR_RETURN(const uint32_t along_window, ToSet(numbers.window_axes, rank));

  IndexMap map;
  map.operand_rank_ = operand.rank();
  for (const int64_t axis : starts) map.start_axes_.push_back(static_cast<int>(axis));
  const StridedLayout index_layout = StridedLayout::Dense(indices);
  if (has_vectors) map.component_stride_ = index_layout.strides[vector_axis];
  for (int axis = 0, operand_axis = 0, index_axis = 0; axis < rank; ++axis) {
    if ((along_window >> axis & 1U) != 0) {
      while ((collapsed >> operand_axis & 1U) != 0) ++operand_axis;
      map.axes_.push_back({operand_axis++, 0, 0});
    } else {
      if (index_axis == vector_axis) ++index_axis;
      map.axes_.push_back({-1, indices[index_axis], index_layout.strides[index_axis]});
      ++index_axis;
    }
  }
  return map;
}

Shape IndexMap::ShapeOfAll(const Shape& window) const {
  Shape all;
  for (const Axis& axis : axes_) {
    all.Append(axis.operand_axis < 0 ? axis.size : window[axis.operand_axis]);
  }
  return all;
}

absl::StatusOr<Shape> IndexMap::ShapeOfOne(const Shape& all) const {
  Shape window = Shape().Extended(operand_rank_);
  for (int axis = 0; axis < std::min(all.rank(), static_cast<int>(axes_.size())); ++axis) {
    if (axes_[axis].operand_axis >= 0) window[axes_[axis].operand_axis] = all[axis];
  }
  if (ShapeOfAll(window) == all) return window;
  return Invalid("shape ", all, " does not fit the indices, which need ", ShapeOfAll(window));
}

void IndexMap::LayOut(const Shape& all) {
  const StridedLayout layout = StridedLayout::Dense(all);
  window_strides_ = {};
  batch_loops_ = {};
  for (int axis = 0; axis < all.rank(); ++axis) {
    if (axes_[axis].operand_axis >= 0) {
      window_strides_[axes_[axis].operand_axis] = layout.strides[axis];
    } else {
      batch_loops_.AddInner(all[axis], {axes_[axis].index_stride, layout.strides[axis]});
    }
  }
}

}  // namespace gearbox::kernels
