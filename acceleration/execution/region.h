#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/shape.h"

namespace gearbox {

// Some of a tensor's bytes, as a list of ranges.
class Region {
 public:
  struct Range {
    size_t offset;
    size_t bytes;
  };

  const std::vector<Range>& ranges() const { return ranges_; }
  std::vector<Range>& ranges() { return ranges_; }

  void Clear() { ranges_.clear(); }
  // Adds the elements of a dense array of shape `whole` whose indices are from `start` up to
  // `start` + `extent`. The box must lie inside the array. An element has `width` bytes.
  void AddBox(const Shape& whole, const Shape& start, const Shape& extent, size_t width);

  // Between a whole tensor and the region's bytes alone.
  void Gather(const char* whole, std::string& values) const;
  void Scatter(const std::string& values, char* whole) const;
  // Between two whole tensors.
  void Copy(const char* from, char* to) const;

 private:
  std::vector<Range> ranges_;
};

}  // namespace gearbox
