#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace gearbox {

inline constexpr int kMaxRank = 8;
inline constexpr int64_t kMaxElements = std::numeric_limits<int32_t>::max();

// The dimensions of a tensor, outermost first.
//
// A shape may be built from untrusted numbers: dimensions are 64 bits wide so that arithmetic on
// them has room, and appending past kMaxRank is remembered rather than fatal. Check() then tells
// whether a tensor may have it. In a shape that passes, any product of dimensions fits an int.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) {
    for (const int64_t dim : dims) Append(dim);
  }
  template <typename Int>
  explicit Shape(absl::Span<const Int> dims) {
    for (const Int dim : dims) Append(static_cast<int64_t>(dim));
  }

  int rank() const { return rank_; }
  int64_t operator[](int axis) const { return dims_[axis]; }
  int64_t& operator[](int axis) { return dims_[axis]; }
  // The innermost dimension; 1 for a scalar.
  int64_t last() const { return rank_ == 0 ? 1 : dims_[rank_ - 1]; }
  const int64_t* begin() const { return dims_.data(); }
  const int64_t* end() const { return dims_.data() + rank_; }

  void Append(int64_t dim) {
    if (rank_ == kMaxRank) {
      too_deep_ = true;
    } else {
      dims_[rank_++] = dim;
    }
  }

  // The product of dimensions [from, to). These two need a shape that passes Check().
  int64_t Product(int from, int to) const {
    int64_t product = 1;
    for (int axis = from; axis < to; ++axis) product *= dims_[axis];
    return product;
  }
  int64_t elements() const { return Product(0, rank_); }

  // This shape with leading ones added to reach `rank`.
  Shape Extended(int rank) const;

  // Fails for a negative dimension, a rank above kMaxRank, or non-zero dimensions whose product is
  // above kMaxElements.
  absl::Status Check() const;

  // For example "[1, 224, 224, 3]".
  std::string ToString() const;

  friend bool operator==(const Shape& a, const Shape& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
  friend bool operator!=(const Shape& a, const Shape& b) { return !(a == b); }
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Shape& shape) {
    sink.Append(shape.ToString());
  }

 private:
  std::array<int64_t, kMaxRank> dims_{};
  int rank_ = 0;
  bool too_deep_ = false;
};

}  // namespace gearbox
