#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/c/types.h"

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

}  // namespace gearbox
