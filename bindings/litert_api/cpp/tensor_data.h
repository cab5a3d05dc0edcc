// LiteRT's typed access to a tensor's data and shape.

#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <numeric>
#include <vector>

#include "bindings/litert_api/common.h"
#include "bindings/litert_api/cpp/checks.h"

namespace tflite {
inline namespace gearbox_abi {

class RuntimeShape {
 public:
  RuntimeShape() = default;
  explicit RuntimeShape(int rank, int32_t size = 0) : dims_(rank, size) {}
  RuntimeShape(int rank, const int32_t* dims) : dims_(dims, dims + rank) {}
  RuntimeShape(std::initializer_list<int> dims) : dims_(dims.begin(), dims.end()) {}

  // `shape` with ones in front, up to `rank`.
  static RuntimeShape ExtendedShape(int rank, const RuntimeShape& shape) {
    TFLITE_CHECK_GE(rank, shape.DimensionsCount());
    RuntimeShape extended(rank, 1);
    std::copy_backward(shape.dims_.begin(), shape.dims_.end(), extended.dims_.end());
    return extended;
  }

  int32_t DimensionsCount() const { return static_cast<int32_t>(dims_.size()); }
  int32_t Dims(int axis) const { return dims_[axis]; }
  int32_t* DimsData() { return dims_.data(); }
  const int32_t* DimsData() const { return dims_.data(); }
  int FlatSize() const { return std::accumulate(dims_.begin(), dims_.end(), 1, std::multiplies()); }

  void SetDim(int axis, int32_t size) { dims_[axis] = size; }
  void Resize(int rank) { dims_.resize(rank); }
  void ReplaceWith(int rank, const int32_t* dims) { dims_.assign(dims, dims + rank); }
  template <typename Range = std::initializer_list<int>>
  void BuildFrom(const Range& dims) {
    dims_.assign(dims.begin(), dims.end());
  }

  bool operator==(const RuntimeShape& other) const { return dims_ == other.dims_; }
  bool operator!=(const RuntimeShape& other) const { return dims_ != other.dims_; }

 private:
  std::vector<int32_t> dims_;
};

// The position in flat data of an element of a shape of rank 4 or 5.
inline int Offset(const RuntimeShape& shape, int i0, int i1, int i2, int i3) {
  return ((i0 * shape.Dims(1) + i1) * shape.Dims(2) + i2) * shape.Dims(3) + i3;
}
inline int Offset(const RuntimeShape& shape, int i0, int i1, int i2, int i3, int i4) {
  return Offset(shape, i0, i1, i2, i3) * shape.Dims(4) + i4;
}

// The size along an axis of each shape, which must be the same in all.
template <typename... More>
int MatchingDim(const RuntimeShape& shape, int axis, const RuntimeShape& other, int other_axis,
                const More&... more) {
  int size = other.Dims(other_axis);
  if constexpr (sizeof...(more) > 0) size = MatchingDim(other, other_axis, more...);
  TFLITE_DCHECK_EQ(shape.Dims(axis), size);
  return std::min<int>(shape.Dims(axis), size);
}

// The number of elements, which must be the same in all.
template <typename... Shapes>
int MatchingFlatSize(const RuntimeShape& shape, const Shapes&... others) {
  TFLITE_DCHECK(((others.FlatSize() == shape.FlatSize()) && ...));
  return shape.FlatSize();
}
template <typename... Shapes>
int MatchingElementsSize(const RuntimeShape& shape, const Shapes&... others) {
  return MatchingFlatSize(shape, others...);
}

inline int FlatSizeSkipDim(RuntimeShape shape, int axis) {
  shape.SetDim(axis, 1);
  return shape.FlatSize();
}

// These accept a null tensor, and do not check its type.

template <typename T>
T* GetTensorData(TfLiteTensor* tensor) {
  return tensor == nullptr ? nullptr : static_cast<T*>(tensor->data.data);
}
template <typename T>
const T* GetTensorData(const TfLiteTensor* tensor) {
  return GetTensorData<T>(const_cast<TfLiteTensor*>(tensor));
}

inline RuntimeShape GetTensorShape(const TfLiteTensor* tensor) {
  if (tensor == nullptr || tensor->dims == nullptr) return {};
  return RuntimeShape(tensor->dims->size, tensor->dims->data);
}
inline RuntimeShape GetTensorShape(const std::vector<int32_t>& dims) {
  return RuntimeShape(static_cast<int>(dims.size()), dims.data());
}

}  // namespace gearbox_abi
}  // namespace tflite
