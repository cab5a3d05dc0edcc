// What StableHLO's gather and scatter share. Each vector of a tensor of indices places a window in
// the operand. A second tensor, gather's result or scatter's updates, holds all of the windows:
// some of its axes run along a window, and the others say which window it is.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/shape.h"
#include "runtime/kernels/arrays/loop_nest.h"
#include "runtime/kernels/arrays/operands.h"

namespace gearbox::kernels {

// A list of axes in an op's options, with its name in the schema.
struct AxisList {
  template <size_t kCapacity>
  AxisList(const char* field, const int64_t (&values)[kCapacity], int count)
      : name(field), axes(values, std::clamp(count, 0, int{kCapacity})) {}

  const char* name;
  absl::Span<const int64_t> axes;
};

struct DimensionNumbers {
  AxisList window_axes;     // Of the windows' tensor.
  AxisList collapsed_axes;  // Of the operand: those that the windows' tensor has no axis for.
  AxisList start_axes;      // Of the operand: one for each component of an index vector.
  int64_t index_vector_axis;
};

class IndexMap {
 public:
  // By axis of the operand.
  using Position = std::array<int64_t, kMaxRank>;

  IndexMap() = default;
  static absl::StatusOr<IndexMap> Make(const DimensionNumbers& numbers, const Shape& operand,
                                       const Shape& indices);

  // A window's shape has the operand's rank, and 1 along collapsed axes. These two give the shape
  // of the windows' tensor from it, and the reverse.
  Shape ShapeOfAll(const Shape& window) const;
  absl::StatusOr<Shape> ShapeOfOne(const Shape& all) const;

  // Lays the windows out in a tensor of a shape that ShapeOfOne accepts and that passes Check.
  void LayOut(const Shape& all);
  // How far a step along each axis of the operand goes in the windows' tensor.
  const Position& window_strides() const { return window_strides_; }
  const std::vector<int>& start_axes() const { return start_axes_; }

  // Calls visit(Position& start, int64_t offset in the windows' tensor) for each window in order.
  // A start is unchecked, but at most 2^31 in magnitude.
  template <typename Visit>
  void ForEachWindow(TensorView indices, const Visit& visit) const {
    const IndexReader reader(indices);
    Position start{};
    batch_loops_.ForEach(0, [&](const LoopNest::Offsets& at) {
      int64_t component = at[0];
      for (const int axis : start_axes_) {
        start[axis] = std::clamp(reader[component], -kMaxElements - 1, kMaxElements + 1);
        component += component_stride_;
      }
      visit(start, at[1]);
    });
  }

 private:
  // One axis of the windows' tensor.
  struct Axis {
    int operand_axis;  // -1 for an axis that follows one of the indices. The rest is for those.
    int64_t size;
    int64_t index_stride;
  };

  int operand_rank_ = 0;
  std::vector<Axis> axes_;
  std::vector<int> start_axes_;
  int64_t component_stride_ = 0;
  Position window_strides_{};
  LoopNest batch_loops_;
};

}  // namespace gearbox::kernels
