// Conversions between float and the 16-bit formats.

#pragma once

#include <fp16.h>

#include <cmath>
#include <cstdint>
#include <cstring>

namespace gearbox {

inline float HalfToFloat(uint16_t half) { return fp16_ieee_to_fp32_value(half); }

// Rounds to nearest, ties to even.
inline uint16_t FloatToHalf(float value) { return fp16_ieee_from_fp32_value(value); }

inline float BFloat16ToFloat(uint16_t value) {
  const uint32_t bits = uint32_t{value} << 16;
  float result;
  std::memcpy(&result, &bits, sizeof(result));
  return result;
}

// Rounds to nearest, ties to even.
inline uint16_t FloatToBFloat16(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof(bits));
  if (std::isnan(value)) return static_cast<uint16_t>((bits >> 16) | 0x40);
  return static_cast<uint16_t>((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
}

}  // namespace gearbox
