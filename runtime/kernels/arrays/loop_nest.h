// Walking several strided arrays together. Offsets and steps count elements.

#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/shape.h"

namespace gearbox::kernels {

// Where the elements of an array lie in a buffer.
struct StridedLayout {
  static StridedLayout Dense(const Shape& shape) {
    StridedLayout layout;
    int64_t stride = 1;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      layout.strides[axis] = stride;
      stride *= shape[axis];
    }
    return layout;
  }

  // A dense array of `shape`, seen as one of `rank` dimensions along which it repeats.
  static StridedLayout Broadcast(const Shape& shape, int rank) {
    const Shape extended = shape.Extended(rank);
    StridedLayout layout = Dense(extended);
    for (int axis = 0; axis < rank; ++axis) {
      if (extended[axis] == 1) layout.strides[axis] = 0;
    }
    return layout;
  }

  // Starts `axis` at index `first`, and visits every `step`th index from there.
  void Select(int axis, int64_t first, int64_t step = 1) {
    offset += first * strides[axis];
    strides[axis] *= step;
  }

  int64_t offset = 0;
  std::array<int64_t, kMaxRank> strides{};
};

// Nested loops, each of which advances up to four operands. Loops are merged where possible, so
// that the innermost one, which the caller runs, is long. The product of the counts that are not
// zero must be at most kMaxElements.
class LoopNest {
 public:
  using Offsets = std::array<int64_t, 4>;
  struct Loop {
    int64_t count = 1;
    Offsets steps{};
  };

  // Visits the elements of `extent` in order. Operand i is a dense array of the ith shape, which
  // must broadcast to `extent`. Innermost steps are therefore 0 or 1.
  static LoopNest Broadcasting(const Shape& extent, std::initializer_list<Shape> shapes) {
    std::array<Offsets, kMaxRank> steps{};
    int operand = 0;
    for (const Shape& shape : shapes) {
      const StridedLayout layout = StridedLayout::Broadcast(shape, extent.rank());
      for (int axis = 0; axis < extent.rank(); ++axis) steps[axis][operand] = layout.strides[axis];
      ++operand;
    }
    LoopNest nest;
    for (int axis = 0; axis < extent.rank(); ++axis) nest.AddInner(extent[axis], steps[axis]);
    return nest;
  }

  void AddInner(int64_t count, const Offsets& steps) {
    empty_ = empty_ || count == 0;
    if (count <= 1) return;
    const Offsets span = {steps[0] * count, steps[1] * count, steps[2] * count, steps[3] * count};
    if (!loops_.empty() && loops_.back().steps == span) {
      loops_.back() = {loops_.back().count * count, steps};
    } else {
      loops_.push_back({count, steps});
    }
  }

  // The innermost loop, or the one `level` further out. A loop that does not exist runs once.
  Loop inner(int level = 0) const { return level < depth() ? loops_[depth() - 1 - level] : Loop(); }

  // Runs all but the innermost `skipped` loops, calling visit(const Offsets&).
  template <typename Visit>
  void ForEach(int skipped, const Visit& visit) const {
    if (empty_) return;
    std::array<int32_t, kMaxDepth> indices{};
    Offsets offsets{};
    int level = 0;
    do {
      visit(offsets);
      for (level = depth() - skipped - 1; level >= 0; --level) {
        const Loop& loop = loops_[level];
        if (++indices[level] < loop.count) {
          for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += loop.steps[i];
          break;
        }
        for (size_t i = 0; i < offsets.size(); ++i) offsets[i] -= loop.steps[i] * (loop.count - 1);
        indices[level] = 0;
      }
    } while (level >= 0);
  }

 private:
  // Each loop that is kept at least doubles the product of the counts.
  static constexpr int kMaxDepth = 31;

  int depth() const { return static_cast<int>(loops_.size()); }

  std::vector<Loop> loops_;
  bool empty_ = false;
};

}  // namespace gearbox::kernels
