// What the two kinds of non-maximum suppression share.

#pragma once

#include <algorithm>
#include <cstdint>

namespace gearbox::kernels {

struct Box {
  float Area() const { return std::max(bottom - top, 0.0F) * std::max(right - left, 0.0F); }

  float top;
  float left;
  float bottom;
  float right;
};

// Intersection over union; 0 if either box is empty.
inline float Overlap(const Box& a, const Box& b) {
  if (a.Area() <= 0 || b.Area() <= 0) return 0;
  const float shared = Box{std::max(a.top, b.top), std::max(a.left, b.left),
                           std::min(a.bottom, b.bottom), std::min(a.right, b.right)}
                           .Area();
  return shared / (a.Area() + b.Area() - shared);
}

struct Candidate {
  float score;  // Never NaN.
  int32_t index;
};

// Yields candidates best first, and the lower index among equals. Few are ever taken, so this costs
// much less than sorting them.
class CandidateQueue {
 public:
  explicit CandidateQueue(Candidate* storage) : heap_(storage) {}

  bool empty() const { return size_ == 0; }

  void Push(Candidate candidate) {
    heap_[size_++] = candidate;
    std::push_heap(heap_, heap_ + size_, IsWorse());
  }

  Candidate Pop() {
    std::pop_heap(heap_, heap_ + size_, IsWorse());
    return heap_[--size_];
  }

 private:
  struct IsWorse {
    bool operator()(Candidate a, Candidate b) const {
      return a.score < b.score || (a.score == b.score && a.index > b.index);
    }
  };

  Candidate* heap_;
  int64_t size_ = 0;
};

}  // namespace gearbox::kernels
