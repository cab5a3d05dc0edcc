#include "delegates/graph/strided_view.h"

#include <algorithm>

namespace gearbox::graph {
namespace {

using Loop = StridedView::Loop;

// In bands of columns, so that a transposition uses each cache line that it reads in full.
void GatherMatrix(Loop rows, Loop columns, const float* from, float* to) {
  const int64_t band = columns.stride > 1 ? 16 : columns.count;
  for (int64_t first = 0; first < columns.count; first += band) {
    const int64_t end = std::min(first + band, columns.count);
    for (int64_t row = 0; row < rows.count; ++row) {
      for (int64_t column = first; column < end; ++column) {
        to[row * columns.count + column] = from[row * rows.stride + column * columns.stride];
      }
    }
  }
}

// Returns the end of what it wrote.
float* GatherLoops(absl::Span<const Loop> loops, const float* from, float* to) {
  if (loops.size() > 2) {
    for (int64_t index = 0; index < loops[0].count; ++index) {
      to = GatherLoops(loops.subspan(1), from + index * loops[0].stride, to);
    }
    return to;
  }
  const Loop rows = loops.size() == 2 ? loops.front() : Loop{1, 0};
  const Loop columns = loops.empty() ? Loop{1, 0} : loops.back();
  GatherMatrix(rows, columns, from, to);
  return to + rows.count * columns.count;
}

}  // namespace

StridedView StridedView::Broadcast(const Shape& from, const Shape& to) {
  StridedView view(from.elements());
  view.Repeat(from, to);
  return view;
}

void StridedView::Append(Loop loop) {
  if (loop.count == 1) return;
  if (!loops_.empty() && loops_.back().stride == loop.count * loop.stride) {
    loops_.back() = {loops_.back().count * loop.count, loop.stride};
  } else {
    loops_.push_back(loop);
  }
}

bool StridedView::Split(const Shape& shape, LoopsByAxis& axes) const {
  Loops rest = loops_;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    for (int64_t size = shape[axis]; size > 1;) {
      if (rest.empty()) return false;
      Loop& inner = rest.back();
      const int64_t count = std::min(size, inner.count);
      if (size % count != 0 || inner.count % count != 0) return false;
      axes[axis].insert(axes[axis].begin(), {count, inner.stride});
      size /= count;
      inner = {inner.count / count, inner.stride * count};
      if (inner.count == 1) rest.pop_back();
    }
  }
  return rest.empty();
}

bool StridedView::Transpose(const Shape& shape, absl::Span<const int64_t> order) {
  LoopsByAxis axes;
  if (!Split(shape, axes)) return false;
  loops_.clear();
  for (const int64_t axis : order) {
    for (const Loop loop : axes[axis]) Append(loop);
  }
  return true;
}

bool StridedView::Slice(const Shape& shape, absl::Span<const int64_t> begin, const Shape& box) {
  LoopsByAxis axes;
  if (!Split(shape, axes)) return false;
  int64_t offset = offset_;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (begin[axis] < 0 || begin[axis] + box[axis] > shape[axis]) return false;
    if (box[axis] == shape[axis]) continue;
    if (axes[axis].size() != 1) return false;
    offset += begin[axis] * axes[axis][0].stride;
    axes[axis][0].count = box[axis];
  }
  offset_ = offset;
  loops_.clear();
  for (const Loops& loops : axes) {
    for (const Loop loop : loops) Append(loop);
  }
  return true;
}

bool StridedView::Repeat(const Shape& shape, const Shape& to) {
  const Shape source = shape.Extended(to.rank());
  LoopsByAxis axes;
  if (!Split(source, axes)) return false;
  loops_.clear();
  for (int axis = 0; axis < to.rank(); ++axis) {
    if (source[axis] == 1) Append({to[axis], 0});
    for (const Loop loop : axes[axis]) Append(loop);
  }
  return true;
}

bool StridedView::Apply(const Node& node) {
  const Shape shape = node.input(0).shape();
  if (node.code() == kTfLiteBuiltinBroadcastTo) return Repeat(shape, node.output().shape());
  if (node.code() != kTfLiteBuiltinTranspose && node.code() != kTfLiteBuiltinSlice) return true;
  absl::StatusOr<std::vector<int64_t>> numbers = node.input(1).Integers();
  if (!numbers.ok() || static_cast<int>(numbers->size()) != shape.rank()) return false;
  if (node.code() == kTfLiteBuiltinSlice) return Slice(shape, *numbers, node.output().shape());
  for (int64_t& axis : *numbers) axis += axis < 0 ? shape.rank() : 0;
  return Transpose(shape, *numbers);
}

std::optional<Shape> StridedView::Strides(const Shape& shape) const {
  LoopsByAxis axes;
  if (!Split(shape, axes)) return std::nullopt;
  Shape strides;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axes[axis].size() > 1) return std::nullopt;
    strides.Append(axes[axis].empty() ? 0 : axes[axis][0].stride);
  }
  return strides;
}

void StridedView::Gather(const float* from, float* to) const {
  GatherLoops(loops_, from + offset_, to);
}

}  // namespace gearbox::graph
