// C++ ownership and iteration for TfLiteIntArray.

#pragma once

#include <cstdlib>
#include <iterator>
#include <memory>

#include "absl/types/span.h"
#include "runtime/c/types.h"

namespace gearbox {

struct FreeDeleter {
  void operator()(void* memory) const { std::free(memory); }
};

template <typename T>
using MallocPtr = std::unique_ptr<T, FreeDeleter>;

using IntArrayPtr = MallocPtr<TfLiteIntArray>;

// Null reads as empty.
inline absl::Span<const int> AsSpan(const TfLiteIntArray* array) {
  if (array == nullptr) return {};
  return {array->data, static_cast<size_t>(array->size)};
}

template <typename Range>
IntArrayPtr MakeIntArray(const Range& values) {
  IntArrayPtr array(
      TfLiteIntArrayCreate(static_cast<int>(std::distance(values.begin(), values.end()))));
  int* next = array->data;
  for (const auto value : values) *next++ = static_cast<int>(value);
  return array;
}

}  // namespace gearbox
