// Elements of an array that is held as bytes, at any alignment.

#pragma once

#include <cstdint>
#include <cstring>

namespace gearbox {

template <typename T>
T LoadElement(const char* data, int64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void StoreElement(char* data, int64_t index, T value) {
  std::memcpy(data + index * sizeof(T), &value, sizeof(T));
}

}  // namespace gearbox
