// LiteRT's helpers for TfLiteIntArray.

#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <vector>

#include "bindings/litert_api/common.h"

namespace tflite {
inline namespace gearbox_abi {

// For range-based loops. It borrows the array.
class TfLiteIntArrayView {
 public:
  explicit TfLiteIntArrayView(const TfLiteIntArray* array) : array_(array) {}

  const int* begin() const { return array_->data; }
  const int* end() const { return array_->data + array_->size; }
  size_t size() const { return array_->size; }
  int operator[](size_t position) const { return array_->data[position]; }

 private:
  const TfLiteIntArray* array_;
};

struct TfLiteArrayDeleter {
  void operator()(TfLiteIntArray* array) const { TfLiteIntArrayFree(array); }
  void operator()(TfLiteFloatArray* array) const { TfLiteFloatArrayFree(array); }
};
using IntArrayUniquePtr = std::unique_ptr<TfLiteIntArray, TfLiteArrayDeleter>;
using FloatArrayUniquePtr = std::unique_ptr<TfLiteFloatArray, TfLiteArrayDeleter>;

// The caller frees these two, or passes them to ResizeTensor.
inline TfLiteIntArray* ConvertArrayToTfLiteIntArray(int size, const int* values) {
  TfLiteIntArray* array = TfLiteIntArrayCreate(size);
  if (array != nullptr) std::copy_n(values, size, array->data);
  return array;
}
inline TfLiteIntArray* ConvertVectorToTfLiteIntArray(const std::vector<int>& values) {
  return ConvertArrayToTfLiteIntArray(static_cast<int>(values.size()), values.data());
}

inline IntArrayUniquePtr BuildTfLiteArray(int size, const int* values) {
  return IntArrayUniquePtr(ConvertArrayToTfLiteIntArray(size, values));
}
inline IntArrayUniquePtr BuildTfLiteArray(const std::vector<int>& values) {
  return IntArrayUniquePtr(ConvertVectorToTfLiteIntArray(values));
}
inline IntArrayUniquePtr BuildTfLiteArray(std::initializer_list<int> values) {
  return BuildTfLiteArray(static_cast<int>(values.size()), values.begin());
}
inline IntArrayUniquePtr BuildTfLiteArray(const TfLiteIntArray& other) {
  return BuildTfLiteArray(other.size, other.data);
}

inline bool EqualArrayAndTfLiteIntArray(const TfLiteIntArray* array, int size, const int* values) {
  return TfLiteIntArrayEqualsArray(array, size, values) != 0;
}

}  // namespace gearbox_abi
}  // namespace tflite
