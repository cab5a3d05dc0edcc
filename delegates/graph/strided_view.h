#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "base/shape.h"
#include "delegates/graph/graph.h"

namespace gearbox::graph {

// Where the elements of a tensor lie in another that it was reshaped, transposed, sliced or
// broadcast from.
// It has no shape of its own, so a reshape leaves it as it is.
class StridedView {
 public:
  // One of the nested loops that visit the elements in order.
  struct Loop {
    int64_t count;
    int64_t stride;
  };
  using Loops = absl::InlinedVector<Loop, kMaxRank>;

  // Of a tensor in itself.
  explicit StridedView(int64_t elements) { Append({elements, 1}); }
  // Of a tensor of shape `from`, repeated to fill `to`.
  static StridedView Broadcast(const Shape& from, const Shape& to);

  // Each applies an op to the elements, taken in `shape`. It fails, and leaves the view as it was,
  // if loops cannot describe the result.
  bool Transpose(const Shape& shape, absl::Span<const int64_t> order);
  bool Slice(const Shape& shape, absl::Span<const int64_t> begin, const Shape& box);
  bool Repeat(const Shape& shape, const Shape& to);
  // For a TRANSPOSE, SLICE or BROADCAST_TO that the host has checked. Other ops count as reshapes.
  bool Apply(const Node& node);

  // Outermost first, and as few as possible.
  const Loops& loops() const { return loops_; }
  int64_t offset() const { return offset_; }
  bool is_in_order() const {
    return loops_.empty() || (loops_.size() == 1 && loops_[0].stride == 1);
  }
  // The stride of each axis of `shape`, if each has just one. It is 0 where the size is 1.
  std::optional<Shape> Strides(const Shape& shape) const;

  // Copies the elements, in order.
  void Gather(const float* from, float* to) const;

 private:
  using LoopsByAxis = std::array<Loops, kMaxRank>;

  void Append(Loop loop);
  bool Split(const Shape& shape, LoopsByAxis& axes) const;

  Loops loops_;
  int64_t offset_ = 0;
};

}  // namespace gearbox::graph
