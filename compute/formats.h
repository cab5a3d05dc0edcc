// How numbers are stored, limited and scaled.

#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace gearbox::compute {

// The most 32-bit lanes of any instruction set, for sizing buffers.
inline constexpr int kMaxLanes = 16;

#if defined(__aarch64__)
inline constexpr bool kIsArm64 = true;
#else
inline constexpr bool kIsArm64 = false;
#endif

// The flip of the bytes that products take as their left side. VNNI wants those unsigned, and Arm's
// dot products want them signed, like the weights. A product thus sees a zero point that is less by
// this much.
inline constexpr uint8_t kProductFlip = kIsArm64 ? 0x80 : 0;

struct Limits {
  bool has_min() const { return min != Limits().min; }
  bool has_max() const { return max != Limits().max; }

  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();
};

enum class Encoding : uint8_t { kInt2, kInt4, kInt8, kInt16, kFloat16, kBFloat16, kFloat32 };

constexpr int BitsOf(Encoding encoding) {
  constexpr int kBits[] = {2, 4, 8, 16, 16, 16, 32};
  return kBits[static_cast<int>(encoding)];
}

// The memory for `count` numbers side by side. Two int4 or four int2 share a byte.
constexpr int64_t BytesOf(Encoding encoding, int64_t count = 1) {
  return (count * BitsOf(encoding) + 7) / 8;
}

// How numbers are stored. Between layers, 8-bit numbers ("bytes") may travel as int16 ("words") or
// as floats, which hold the byte less its zero point. Padding is then a plain zero, and int8 and
// uint8 are alike. Each kernel says which encodings it takes.
struct Format {
  size_t Bytes(int64_t count) const { return BytesOf(encoding, count); }
  // Whether kernels that want `wanted` can read it as it is. Bytes must have kProductFlip.
  bool Suits(Encoding wanted) const {
    return encoding == wanted && (wanted != Encoding::kInt8 || flip == kProductFlip);
  }

  Encoding encoding = Encoding::kFloat32;
  // For bytes: the number is (byte ^ flip) - zero_point. `flip` is 0x80 for int8, else 0.
  uint8_t flip = 0;
  int zero_point = 0;
};

// Scales sums to quantised numbers, rounding ties to even.
struct Rescaling {
  const float* scales = nullptr;  // By column, and padded to one vector at least.
  Limits limits = {};             // Whole numbers, less the zero point.
  Format format = {};
  // For products on Arm, whose conversions are slow. Every sum is under 2^22 and scales to under
  // 2^15 - 2^8, and kRounderBits have been added to the bias. A sum is then a float already.
  bool sums_are_small = false;
};

// Adding this rounds a float below 2^22 to a whole number, which then sits in its low bits.
inline constexpr float kRounder = 0x1.8p23F;
inline constexpr int32_t kRounderBits = 0x4B400000;

// Dynamic-range quantisation saturates here, so that an infinity leaves the step finite, and every
// number that a step stands for.
inline constexpr float kLargestQuantized = 0x1.Fp127F;

// How a row of floats was quantised: each is (number - zero_point) * step.
struct RowScale {
  float step;
  int32_t zero_point;
};

// How to quantise floats to 8 bits, with ties away from the middle of the range.
struct Quantization {
  RowScale scale;
  float per_unit;  // 1 / step, but for rounding.
};

// Ends a dynamic-range product, whose weights have no zero point:
// out = (sums - (zero_point - kProductFlip) * weight_sums) * (step * scales) + bias. Arrays by
// column are padded to one vector at least.
struct Dequantization {
  const RowScale* row_scales = nullptr;
  ptrdiff_t row_scales_stride = 0;       // 0 if all rows share one.
  const int32_t* weight_sums = nullptr;  // Words have no zero points, and need none.
  const float* scales = nullptr;
  const float* bias = nullptr;
  Limits limits = {};
};

}  // namespace gearbox::compute
