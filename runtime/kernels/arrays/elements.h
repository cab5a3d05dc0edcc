// Sees any tensor as an array of fixed-width elements, so that one routine can move them all.
// Strings appear as absl::string_view, and packed integers as one byte each. Only those two kinds
// allocate or copy.

#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "runtime/c/views/element_type.h"
#include "runtime/c/views/string_tensor.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/kernels/framework/checks.h"

namespace gearbox::kernels {

inline constexpr TypeSet kPackedTypes = {kTfLiteInt4, kTfLiteUInt4, kTfLiteInt2};
inline constexpr TypeSet kMovableTypes = kPlainTypes | kPackedTypes | TypeSet{kTfLiteString};

// In bytes, for one of kMovableTypes.
int ElementWidth(TfLiteType type);

// int8 or uint8 for a packed type, and otherwise `type`.
TfLiteType UnpackedType(TfLiteType type);

// Widens `count` values of a packed type, from index `first` on, to a byte each.
void UnpackIntegers(TfLiteType type, const void* packed, int64_t first, int64_t count, void* bytes);

// Room for an element of any type.
using AnyElement = std::array<char, 16>;

// The element that stands for 0 in `tensor`: its zero point, or the empty string.
AnyElement ZeroElement(TensorView tensor);

class ElementReader {
 public:
  // Fails for malformed strings.
  absl::Status Open(TensorView tensor);
  const char* data() const { return data_; }

 private:
  const char* data_ = nullptr;
  std::vector<absl::string_view> strings_;
  std::vector<char> unpacked_;
};

class ElementWriter {
 public:
  // Fails for more than kMaxStrings strings.
  absl::Status Open(TensorView tensor);
  char* data() const { return data_; }
  // Stores the elements in the tensor. The text of strings must still exist.
  absl::Status Close();

 private:
  TensorView tensor_;
  char* data_ = nullptr;
  std::vector<absl::string_view> strings_;
  std::vector<char> unpacked_;
};

}  // namespace gearbox::kernels
