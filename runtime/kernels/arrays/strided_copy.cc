// The copy loop behind the ops that move data. LoopNest has already merged the axes that are
// contiguous on both sides. The two innermost loops form a plane, which is copied by whole rows, by
// repeating one value, or else element by element. The code depends only on the width of an
// element, so five instances serve every type.

#include "runtime/kernels/arrays/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

namespace gearbox::kernels {
namespace {

using Loop = LoopNest::Loop;
using PlaneFunction = void (*)(const char* from, char* to, Loop rows, Loop columns);

template <int kWidth>
void FillRow(const char* from, char* to, int64_t count) {
  std::array<char, kWidth> value;
  std::memcpy(value.data(), from, kWidth);
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kWidth, value.data(), kWidth);
}

template <int kWidth>
void CopyPlane(const char* from, char* to, Loop rows, Loop columns) {
  const int64_t from_step = columns.steps[0];
  const int64_t to_step = columns.steps[1];
  const bool whole_rows = to_step == 1 && (from_step == 0 || from_step == 1);
  // A transposition goes in strips, so that the lines it reads are still cached for the next row.
  const int64_t strip = whole_rows ? columns.count : 32;
  for (int64_t first = 0; first < columns.count; first += strip) {
    const int64_t count = std::min(strip, columns.count - first);
    for (int64_t row = 0; row < rows.count; ++row) {
      const char* source = from + (row * rows.steps[0] + first * from_step) * kWidth;
      char* target = to + (row * rows.steps[1] + first * to_step) * kWidth;
      if (!whole_rows) {
        for (int64_t i = 0; i < count; ++i) {
          std::memcpy(target + i * to_step * kWidth, source + i * from_step * kWidth, kWidth);
        }
      } else if (from_step == 0) {
        FillRow<kWidth>(source, target, count);
      } else if (target != source) {  // An op that works in place is given one memory for both.
        std::memcpy(target, source, count * kWidth);
      }
    }
  }
}

PlaneFunction PlaneFunctionFor(int width) {
  switch (width) {
    case 1:
      return CopyPlane<1>;
    case 2:
      return CopyPlane<2>;
    case 4:
      return CopyPlane<4>;
    case 8:
      return CopyPlane<8>;
    default:
      return CopyPlane<16>;
  }
}

}  // namespace

StridedCopy::StridedCopy(const Shape& extent, const StridedLayout& from, const StridedLayout& to)
    : from_offset_(from.offset), to_offset_(to.offset) {
  for (int axis = 0; axis < extent.rank(); ++axis) {
    AddInner(extent[axis], from.strides[axis], to.strides[axis]);
  }
}

StridedCopy StridedCopy::Transpose(absl::Span<const int64_t> dims,
                                   absl::Span<const int64_t> order) {
  std::vector<int64_t> from_steps(dims.size(), 1);
  std::vector<int64_t> to_steps(dims.size(), 1);
  for (size_t axis = dims.size(); axis-- > 1;) {
    from_steps[axis - 1] = from_steps[axis] * dims[axis];
    to_steps[axis - 1] = to_steps[axis] * dims[order[axis]];
  }
  StridedCopy copy;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    copy.AddInner(dims[order[axis]], from_steps[order[axis]], to_steps[axis]);
  }
  return copy;
}

void StridedCopy::Run(const void* from, void* to, int width) const {
  const PlaneFunction copy_plane = PlaneFunctionFor(width);
  const Loop rows = nest_.inner(1);
  const Loop columns = nest_.inner(0);
  nest_.ForEach(2, [&](const LoopNest::Offsets& at) {
    copy_plane(static_cast<const char*>(from) + (from_offset_ + at[0]) * width,
               static_cast<char*>(to) + (to_offset_ + at[1]) * width, rows, columns);
  });
}

}  // namespace gearbox::kernels
