// Facts about element types.

#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "runtime/c/types.h"

namespace gearbox {

// 0 for strings and variants, whose size does not follow from their shape. A resource is an int32.
int BitsPerElement(TfLiteType type);

// The bytes that `elements` values take, packed.
inline size_t BytesFor(TfLiteType type, int64_t elements) {
  return static_cast<size_t>((elements * BitsPerElement(type) + 7) / 8);
}

// In lower case, for messages: "float32".
std::string TypeName(TfLiteType type);

// The signed value at `index` of packed int4 data.
inline int Int4At(const void* packed, int64_t index) {
  const int nibble = (static_cast<const uint8_t*>(packed)[index / 2] >> (index % 2 * 4)) & 0xF;
  return (nibble ^ 8) - 8;
}

class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr TypeSet(std::initializer_list<TfLiteType> types) {
    for (const TfLiteType type : types) bits_ |= 1U << type;
  }

  constexpr bool contains(TfLiteType type) const { return ((bits_ >> type) & 1U) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr TypeSet operator|(TypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }

  // For example "float32, int8".
  std::string ToString() const;

 private:
  uint32_t bits_ = 0;
};

}  // namespace gearbox
