#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "delegates/graph/graph.h"
#include "runtime/c/builtin_op_data.h"

namespace gearbox::graph {

// Both have the rank of the tensor that it is cut from.
struct Box {
  std::vector<int64_t> begin;
  Shape size;
};

// Fails unless the STRIDED_SLICE does what a SLICE and a reshape could.
inline absl::StatusOr<Box> BoxOfStridedSlice(const Node& node) {
  const auto& options = node.options<TfLiteStridedSliceParams>();
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<int64_t> begin, node.input(1).Integers());
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<int64_t> strides, node.input(3).Integers());
  if (std::any_of(strides.begin(), strides.end(), [](int64_t step) { return step != 1; })) {
    return Unsupported("a stride is not 1");
  }
  if (options.ellipsis_mask != 0 || options.new_axis_mask != 0) {
    return Unsupported("it has an ellipsis or a new axis");
  }
  // With strides of 1, the output's shape says where each range ends.
  const Shape from = node.input(0).shape();
  const Shape to = node.output().shape();
  Box box;
  for (int axis = 0, output_axis = 0; axis < from.rank(); ++axis) {
    const bool is_listed = axis < static_cast<int>(begin.size());
    const auto has_bit = [&](int mask) { return is_listed && ((mask >> axis) & 1) != 0; };
    const int64_t start = !is_listed || has_bit(options.begin_mask) ? 0 : begin[axis];
    box.begin.push_back(std::clamp<int64_t>(start < 0 ? start + from[axis] : start, 0, from[axis]));
    const bool is_dropped = has_bit(options.shrink_axis_mask);
    if (!is_dropped && output_axis == to.rank()) return Unsupported("its output has too few axes");
    box.size.Append(is_dropped ? 1 : to[output_axis++]);
  }
  return box;
}

}  // namespace gearbox::graph
