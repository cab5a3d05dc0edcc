#include "acceleration/execution/region.h"

#include <array>
#include <cstdint>
#include <cstring>

namespace gearbox {

void Region::AddBox(const Shape& whole, const Shape& start, const Shape& extent, size_t width) {
  if (extent.elements() == 0) return;
  // The axes from `inner` on are contiguous, and each index of the others starts a range.
  int inner = whole.rank();
  while (inner > 0 && (inner == whole.rank() || extent[inner] == whole[inner])) --inner;
  const size_t bytes = extent.Product(inner, whole.rank()) * width;
  std::array<size_t, kMaxRank> strides{};
  size_t offset = 0;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    strides[axis] = whole.Product(axis + 1, whole.rank()) * width;
    offset += start[axis] * strides[axis];
  }
  std::array<int64_t, kMaxRank> index{};
  int axis = 0;
  do {
    ranges_.push_back({offset, bytes});
    for (axis = inner - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++index[axis] < extent[axis]) break;
      offset -= strides[axis] * extent[axis];
      index[axis] = 0;
    }
  } while (axis >= 0);
}

void Region::Gather(const char* whole, std::string& values) const {
  size_t size = 0;
  for (const Range& range : ranges_) size += range.bytes;
  values.resize(size);
  char* next = values.data();
  for (const auto& [offset, bytes] : ranges_) {
    std::memcpy(next, whole + offset, bytes);
    next += bytes;
  }
}

void Region::Scatter(const std::string& values, char* whole) const {
  const char* next = values.data();
  for (const auto& [offset, bytes] : ranges_) {
    std::memcpy(whole + offset, next, bytes);
    next += bytes;
  }
}

void Region::Copy(const char* from, char* to) const {
  for (const auto& [offset, bytes] : ranges_) std::memcpy(to + offset, from + offset, bytes);
}

}  // namespace gearbox
