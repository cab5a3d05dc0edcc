#include "runtime/c/views/numbers.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "base/float8.h"
#include "base/half.h"
#include "base/unaligned.h"

namespace gearbox {

template <typename T>
void Numbers::Use(size_t bytes) {
  size_ = static_cast<int64_t>(bytes / sizeof(T));
  // A class converts only to and from float.
  using Plain = std::conditional_t<std::is_class_v<T>, float, T>;
  get_ = [](const char* data, int64_t index) {
    return static_cast<double>(static_cast<Plain>(LoadElement<T>(data, index)));
  };
  set_ = [](char* data, int64_t index, double value) {
    StoreElement(data, index, T(static_cast<Plain>(value)));
  };
  if constexpr (std::is_integral_v<T>) {
    lowest_ = static_cast<double>(std::numeric_limits<T>::min());
    // The largest 64-bit integers would round up, past the type's range.
    highest_ = std::min(static_cast<double>(std::numeric_limits<T>::max()), 0x1p62);
  }
}

Numbers::Numbers(TfLiteType type, const void* data, size_t bytes)
    : data_(static_cast<char*>(const_cast<void*>(data))), type_(type) {
  if (data == nullptr) return;
  if (type == kTfLiteFloat32 || type == kTfLiteComplex64) Use<float>(bytes);
  if (type == kTfLiteFloat64 || type == kTfLiteComplex128) Use<double>(bytes);
  if (type == kTfLiteFloat8E4M3FN) Use<Float8E4M3FN>(bytes);
  if (type == kTfLiteFloat8E5M2) Use<Float8E5M2>(bytes);
  if (type == kTfLiteInt8) Use<int8_t>(bytes);
  if (type == kTfLiteInt16) Use<int16_t>(bytes);
  if (type == kTfLiteInt32) Use<int32_t>(bytes);
  if (type == kTfLiteInt64) Use<int64_t>(bytes);
  if (type == kTfLiteUInt8 || type == kTfLiteBool) Use<uint8_t>(bytes);
  if (type == kTfLiteUInt16) Use<uint16_t>(bytes);
  if (type == kTfLiteUInt32) Use<uint32_t>(bytes);
  if (type == kTfLiteUInt64) Use<uint64_t>(bytes);
  if (type == kTfLiteBool) highest_ = 1;
  if (type == kTfLiteFloat16) {
    size_ = static_cast<int64_t>(bytes / 2);
    get_ = [](const char* at, int64_t i) -> double {
      return HalfToFloat(LoadElement<uint16_t>(at, i));
    };
    set_ = [](char* at, int64_t i, double x) {
      StoreElement(at, i, FloatToHalf(static_cast<float>(x)));
    };
  }
  if (type == kTfLiteBFloat16) {
    size_ = static_cast<int64_t>(bytes / 2);
    get_ = [](const char* at, int64_t i) -> double {
      return BFloat16ToFloat(LoadElement<uint16_t>(at, i));
    };
    set_ = [](char* at, int64_t i, double x) {
      StoreElement(at, i, FloatToBFloat16(static_cast<float>(x)));
    };
  }
}

bool Numbers::has_non_finite() const {
  if (type_ == kTfLiteFloat32) {
    // Only an exponent of all ones carries into the sign. With no branch, this vectorises.
    uint32_t carries = 0;
    for (int64_t i = 0; i < size_; ++i)
      carries |= (LoadElement<uint32_t>(data_, i) & 0x7F800000) + 0x800000;
    return (carries >> 31) != 0;
  }
  for (int64_t i = 0; is_float() && i < size_; ++i) {
    if (!std::isfinite(Get(i))) return true;
  }
  return false;
}

void Numbers::Set(int64_t index, double value) const {
  set_(data_, index, is_float() ? value : std::clamp(std::floor(value), lowest_, highest_));
}

}  // namespace gearbox
