#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "base/short_copy.h"

namespace gearbox::cpu {

// memcpy for loops over pixels, where a call would cost more than the copy.
inline void CopyRun(const char* from, char* to, size_t bytes) {
  constexpr size_t kVector = 16;
  if (bytes <= kVector || bytes > 16 * kVector) return ShortCopy(from, to, bytes);
  for (size_t at = 0; at < bytes - kVector; at += kVector) {
    std::memcpy(to + at, from + at, kVector);
    // Or the compiler would make a call of this loop again.
    asm("" : "+r"(at));
  }
  std::memcpy(to + bytes - kVector, from + bytes - kVector, kVector);
}

}  // namespace gearbox::cpu
