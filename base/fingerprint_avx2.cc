// Compiled for AVX2, so it includes nothing whose inline functions other files could end up with.

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace gearbox::avx2 {

// Callers keep short inputs, which use no vectors, so that their code is not linked twice.
uint64_t Hash64(const void* data, size_t bytes, uint64_t seed) {
  if (bytes <= XXH3_MIDSIZE_MAX) __builtin_unreachable();
  return XXH3_64bits_withSeed(data, bytes, seed);
}

void Hash128(const void* data, size_t bytes, uint64_t& low, uint64_t& high) {
  if (bytes <= XXH3_MIDSIZE_MAX) __builtin_unreachable();
  const XXH128_hash_t hash = XXH3_128bits(data, bytes);
  low = hash.low64;
  high = hash.high64;
}

}  // namespace gearbox::avx2
