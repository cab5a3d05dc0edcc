// Conversions between element types.
//
// Arithmetic is written for float and int64_t only. Other types are converted to one of those and
// back, a cache-sized chunk at a time, which keeps the code small and the loops vectorised.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "runtime/c/views/element_type.h"

namespace gearbox::kernels {

inline constexpr TypeSet kFloatTypes = {kTfLiteFloat32, kTfLiteFloat16, kTfLiteBFloat16};
// These are stored and converted, but no op computes in them.
inline constexpr TypeSet kFloat8Types = {kTfLiteFloat8E4M3FN, kTfLiteFloat8E5M2};
inline constexpr TypeSet kSignedTypes = {kTfLiteInt8, kTfLiteInt16, kTfLiteInt32, kTfLiteInt64};
// All whose values fit an int64_t.
inline constexpr TypeSet kIntegerTypes =
    kSignedTypes | TypeSet{kTfLiteUInt8, kTfLiteUInt16, kTfLiteUInt32};
inline constexpr TypeSet kConvertibleTypes = kFloatTypes | kFloat8Types | kIntegerTypes |
                                             TypeSet{kTfLiteBool, kTfLiteFloat64, kTfLiteComplex64};

inline constexpr int64_t kChunkElements = 512;

// Uninitialised room for kChunkElements of any convertible type.
class Chunk {
 public:
  void* data() { return bytes_.data(); }

 private:
  alignas(16) std::array<char, kChunkElements * sizeof(int64_t)> bytes_;
};

// Calls visit(first, count) for each chunk of [0, total).
template <typename Visit>
void ForEachChunk(int64_t total, const Visit& visit) {
  for (int64_t first = 0; first < total; first += kChunkElements) {
    visit(first, std::min(kChunkElements, total - first));
  }
}

class Converter {
 public:
  using Row = void (*)(const void* from, void* to, int64_t count, float scale, int32_t zero_point);

  Converter() = default;

  // Between equal types; from a convertible type to float32; from an integer or bool to int64; or
  // from float32, float64 or int64 to a convertible type. Integers wrap. Reals that become integers
  // are truncated and saturate, and NaN gives the highest value.
  static Converter Cast(TfLiteType from, TfLiteType to);
  // Between float32 and int8, uint8 or int16.
  static Converter Dequantize(TfLiteType from, float scale, int32_t zero_point);
  static Converter Quantize(TfLiteType to, float scale, int32_t zero_point);

  // Converts from[from_index...] to to[to_index...].
  void Run(const void* from, int64_t from_index, void* to, int64_t to_index, int64_t count) const;

  // Returns at most a chunk of from[index...] converted: in `buffer`, or in place if they are the
  // same.
  const void* Read(const void* from, int64_t index, int64_t count, Chunk& buffer) const {
    const char* source = static_cast<const char*>(from) + index * from_width_;
    if (row_ == nullptr) return source;
    row_(source, buffer.data(), count, scale_, zero_point_);
    return buffer.data();
  }

  // Has produce(void*) write at most a chunk of values, and converts them to to[index...].
  template <typename Produce>
  void Write(void* to, int64_t index, int64_t count, const Produce& produce) const {
    Chunk buffer;
    void* target = static_cast<char*>(to) + index * to_width_;
    produce(row_ == nullptr ? target : buffer.data());
    if (row_ != nullptr) row_(buffer.data(), target, count, scale_, zero_point_);
  }

 private:
  Converter(Row row, TfLiteType from, TfLiteType to, float scale = 1, int32_t zero_point = 0);

  Row row_ = nullptr;  // Null for a plain copy.
  int from_width_ = 0;
  int to_width_ = 0;
  float scale_ = 1;
  int32_t zero_point_ = 0;
};

// Integer arithmetic that wraps instead of overflowing.
inline int64_t WrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
inline int64_t WrappingSubtract(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}
inline int64_t WrappingMultiply(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

}  // namespace gearbox::kernels
