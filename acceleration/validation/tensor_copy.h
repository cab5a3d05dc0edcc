#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox {

// Values of a real or integer type, wherever they lie. Complex numbers are pairs of reals.
class Numbers {
 public:
  // Holds none for other types: strings, resources, and integers narrower than a byte.
  Numbers(TfLiteType type, const void* data, size_t bytes);

  TfLiteType type() const { return type_; }
  const char* data() const { return data_; }
  int64_t size() const { return size_; }
  bool is_float() const { return lowest_ == highest_; }
  // The range of an integer type.
  double lowest() const { return lowest_; }
  double highest() const { return highest_; }

  bool has_non_finite() const;

  double Get(int64_t index) const { return get_(data_, index); }
  // Only for memory that may be written. Rounds down and saturates for integer types.
  void Set(int64_t index, double value) const;

 private:
  template <typename T>
  void Use(size_t bytes);

  char* data_;
  TfLiteType type_;
  int64_t size_ = 0;
  double lowest_ = 0;
  double highest_ = 0;
  double (*get_)(const char* data, int64_t index) = nullptr;
  void (*set_)(char* data, int64_t index, double value) = nullptr;
};

// A tensor's value, owned.
struct TensorCopy {
  static TensorCopy Of(TfLiteTensor& tensor);

  // The same, in the memory that this copy already has.
  void ReadFrom(TfLiteTensor& tensor);
  // Fails unless the tensor has this type and shape.
  absl::Status WriteTo(TfLiteTensor& tensor) const;

  Numbers numbers() const { return {type, bytes.data(), bytes.size()}; }

  TfLiteType type = kTfLiteNoType;
  std::vector<int> shape;
  float scale = 0;  // 0 unless it is quantised.
  int32_t zero_point = 0;
  std::string bytes;
};

using TensorCopies = std::vector<TensorCopy>;

}  // namespace gearbox
