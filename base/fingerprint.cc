#include "base/fingerprint.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace gearbox {

uint64_t Checksum(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string Fingerprint(std::string_view bytes) {
  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes.data(), bytes.size()));
  constexpr char kDigits[] = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : hash.digest) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

std::string FingerprintOfAll(std::initializer_list<std::string_view> pieces) {
  std::string fingerprints;
  for (const std::string_view piece : pieces) fingerprints += Fingerprint(piece);
  return Fingerprint(fingerprints);
}

}  // namespace gearbox
