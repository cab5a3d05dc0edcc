#include "base/fingerprint.h"

#include "base/avx2.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace gearbox {

#ifdef GEARBOX_HAS_AVX2_HASH
// The same hashes at twice the speed, which counts for whole models and packed weights.
namespace avx2 {
uint64_t Hash64(const void* data, size_t bytes, uint64_t seed);
void Hash128(const void* data, size_t bytes, uint64_t& low, uint64_t& high);
}  // namespace avx2
#endif

namespace {

XXH128_hash_t Hash128(std::string_view bytes) {
#ifdef GEARBOX_HAS_AVX2_HASH
  if (XXH128_hash_t hash = {}; bytes.size() > XXH3_MIDSIZE_MAX && HasAvx2()) {
    avx2::Hash128(bytes.data(), bytes.size(), hash.low64, hash.high64);
    return hash;
  }
#endif
  return XXH3_128bits(bytes.data(), bytes.size());
}

std::string InHexadecimal(XXH128_hash_t value) {
  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, value);
  constexpr char kDigits[] = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : hash.digest) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

}  // namespace

uint64_t Checksum(std::string_view bytes, uint64_t seed) {
#ifdef GEARBOX_HAS_AVX2_HASH
  if (bytes.size() > XXH3_MIDSIZE_MAX && HasAvx2()) {
    return avx2::Hash64(bytes.data(), bytes.size(), seed);
  }
#endif
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string Fingerprint(std::string_view bytes) { return InHexadecimal(Hash128(bytes)); }

std::string Fingerprint(std::string_view bytes, void (*on_read)(std::string_view piece)) {
  constexpr size_t kPieceBytes = size_t{4} << 20;
  if (bytes.size() <= 8 * kPieceBytes) return Fingerprint(bytes);
  XXH3_state_t state = {};
  XXH3_128bits_reset(&state);
  for (size_t done = 0; done < bytes.size(); done += kPieceBytes) {
    const std::string_view piece = bytes.substr(done, kPieceBytes);
    XXH3_128bits_update(&state, piece.data(), piece.size());
    on_read(piece);
  }
  return InHexadecimal(XXH3_128bits_digest(&state));
}

std::string FingerprintOfAll(std::initializer_list<std::string_view> pieces) {
  std::string fingerprints;
  for (const std::string_view piece : pieces) fingerprints += Fingerprint(piece);
  return Fingerprint(fingerprints);
}

}  // namespace gearbox
