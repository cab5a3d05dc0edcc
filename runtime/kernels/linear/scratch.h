#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "runtime/kernels/framework/op.h"

namespace gearbox::kernels {

// A place in a node's working memory.
template <typename T>
class ScratchArray {
 public:
  ScratchArray() = default;
  explicit ScratchArray(int64_t offset) : offset_(offset) {}

  T* In(const Op& op) const { return reinterpret_cast<T*>(op.scratch<char>() + offset_); }

 private:
  int64_t offset_ = 0;
};

// Divides a node's working memory among several arrays, during Prepare.
class ScratchPlan {
 public:
  // Room for `rows` times `columns` elements. A vector may be loaded from any of them.
  template <typename T>
  ScratchArray<T> Add(int64_t rows, int64_t columns = 1) {
    const ScratchArray<T> array(bytes_);
    const int64_t elements = columns == 0 || rows <= kHuge / columns ? rows * columns : kHuge;
    bytes_ += (elements * int64_t{sizeof(T)} / kAlignment + 2) * kAlignment;
    return array;
  }

  absl::Status Request(Op& op) const { return op.RequestScratch(bytes_); }

 private:
  static constexpr int64_t kAlignment = 64;
  // Sizes saturate here, far past any memory limit.
  static constexpr int64_t kHuge = int64_t{1} << 48;

  int64_t bytes_ = 0;
};

}  // namespace gearbox::kernels
