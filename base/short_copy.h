#pragma once

#include <cstddef>
#include <cstring>

namespace gearbox {

// From kWidth to twice as many bytes, as two pieces that may overlap.
template <size_t kWidth>
inline void CopyEnds(const char* from, char* to, size_t bytes) {
  std::memcpy(to, from, kWidth);
  std::memcpy(to + bytes - kWidth, from + bytes - kWidth, kWidth);
}

// memcpy for loops over pixels or elements, where a call would cost more than the copy.
inline void ShortCopy(const char* from, char* to, size_t bytes) {
  if (bytes > 16) {
    std::memcpy(to, from, bytes);
  } else if (bytes >= 8) {
    CopyEnds<8>(from, to, bytes);
  } else if (bytes >= 4) {
    CopyEnds<4>(from, to, bytes);
  } else if (bytes >= 2) {
    CopyEnds<2>(from, to, bytes);
  } else if (bytes == 1) {
    *to = *from;
  }
}

}  // namespace gearbox
