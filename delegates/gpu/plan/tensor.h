// Tensors as they lie on the device: rows of channels, padded with zeros to whole slices of four.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "base/shape.h"

namespace gearbox::gpu {

enum class Storage : uint8_t { kFloat, kHalf, kInt8, kUInt8, kInt16, kInt32, kInt4 };

// As the kernels' loads and stores are named. Only constants are kInt4.
inline const char* NameOf(Storage storage) {
  constexpr const char* kNames[] = {"float", "half", "char", "uchar", "short", "int", "nibble"};
  return kNames[static_cast<int>(storage)];
}

inline uint64_t BytesOf(int64_t values, Storage storage) {
  constexpr uint64_t kBits[] = {32, 16, 8, 8, 16, 32, 4};
  return values * kBits[static_cast<int>(storage)] / 8;
}

constexpr int64_t DivideUp(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t SlicesOf(int64_t channels) { return DivideUp(channels, 4); }

// Values on their way to the device, held as kernels hold them: int32 by its bits, and every other
// type by value.
using Numbers = std::vector<float>;

inline float BitsOf(int32_t value) {
  float bits;
  std::memcpy(&bits, &value, sizeof(bits));
  return bits;
}

struct Tensor {
  int64_t channels() const { return shape.last(); }
  int64_t rows() const { return shape.Product(0, shape.rank() - 1); }
  // In one row.
  int64_t slices() const { return SlicesOf(channels()); }
  int64_t total_slices() const { return rows() * slices(); }
  bool is_padded() const { return channels() % 4 != 0; }

  // The distance in values between neighbours along `axis`.
  int64_t stride(int axis) const {
    const int last = shape.rank() - 1;
    return axis == last ? 1 : shape.Product(axis + 1, last) * slices() * 4;
  }

  Shape shape;
  Storage storage = Storage::kFloat;
  // In the plan. Tensors that differ only in shape share one.
  int buffer = -1;
};

}  // namespace gearbox::gpu
