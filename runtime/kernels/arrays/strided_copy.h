#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "base/shape.h"
#include "runtime/kernels/arrays/loop_nest.h"

namespace gearbox::kernels {

// A plan for copying elements between two buffers, without regard to their type.
class StridedCopy {
 public:
  // Copies one element, until loops are added.
  StridedCopy() = default;
  StridedCopy(const Shape& extent, const StridedLayout& from, const StridedLayout& to);

  static StridedCopy Contiguous(int64_t count) { return StridedCopy().AddInner(count, 1, 1); }
  // Repeats one element.
  static StridedCopy Fill(int64_t count) { return StridedCopy().AddInner(count, 0, 1); }
  // Between dense arrays: the source has `dims`, and axis i of the result is its axis order[i].
  static StridedCopy Transpose(absl::Span<const int64_t> dims, absl::Span<const int64_t> order);

  StridedCopy& AddInner(int64_t count, int64_t from_step, int64_t to_step) {
    nest_.AddInner(count, {from_step, to_step});
    return *this;
  }

  // Elements are `width` bytes wide: 1, 2, 4, 8 or 16.
  void Run(const void* from, void* to, int width) const;

 private:
  LoopNest nest_;
  int64_t from_offset_ = 0;
  int64_t to_offset_ = 0;
};

}  // namespace gearbox::kernels
