// LiteRT's helpers for string tensors, whose data is an int32 count N, then N + 1 int32 offsets
// from the start of the data, and then the bytes of the strings.

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "bindings/litert_api/cpp/arrays.h"
#include "bindings/litert_api/cpp/basics.h"

namespace tflite {
inline namespace gearbox_abi {

// Not terminated.
struct StringRef {
  const char* str;
  size_t len;
};

// 0 for a tensor that has not been written.
inline int GetStringCount(const void* data) {
  return data == nullptr ? 0 : static_cast<const int32_t*>(data)[0];
}
inline int GetStringCount(const TfLiteTensor* tensor) { return GetStringCount(tensor->data.data); }

// Empty for a position that is out of range.
inline StringRef GetString(const void* data, int position) {
  if (position < 0 || position >= GetStringCount(data)) return {"", 0};
  const int32_t* const offsets = static_cast<const int32_t*>(data) + 1;
  return {static_cast<const char*>(data) + offsets[position],
          static_cast<size_t>(offsets[position + 1] - offsets[position])};
}
inline StringRef GetString(const TfLiteTensor* tensor, int position) {
  return GetString(tensor->data.data, position);
}

// Gathers copies of strings, and writes them to a tensor.
class DynamicBuffer {
 public:
  explicit DynamicBuffer(size_t max_text_bytes = INT32_MAX) : max_text_bytes_(max_text_bytes) {}

  // Adds nothing and fails if the text would pass the limit, or the data 2 GiB.
  TfLiteStatus AddString(const char* text, size_t length) {
    const uint64_t taken = HeaderBytes(ends_.size() + 1) + text_.size();
    if (length > max_text_bytes_ - text_.size() || length > INT32_MAX ||
        taken + length > INT32_MAX) {
      return kTfLiteError;
    }
    if (length > 0) text_.append(text, length);
    ends_.push_back(text_.size());
    return kTfLiteOk;
  }
  TfLiteStatus AddString(const StringRef& text) { return AddString(text.str, text.len); }

  // Adds one string.
  TfLiteStatus AddJoinedString(const std::vector<StringRef>& parts, StringRef separator) {
    std::string joined;
    for (const StringRef& part : parts) {
      if (&part != parts.data()) joined.append(separator.str, separator.len);
      joined.append(part.str, part.len);
    }
    return AddString(joined.data(), joined.size());
  }
  TfLiteStatus AddJoinedString(const std::vector<StringRef>& parts, char separator) {
    return AddJoinedString(parts, StringRef{&separator, 1});
  }

  // Gives data from malloc, and its size. That is -1 if there is no memory.
  int WriteToBuffer(char** data) const {
    const auto header = static_cast<size_t>(HeaderBytes(ends_.size()));
    *data = static_cast<char*>(std::malloc(header + text_.size()));
    if (*data == nullptr) return -1;
    auto* word = reinterpret_cast<int32_t*>(*data);
    *word++ = static_cast<int32_t>(ends_.size());
    *word++ = static_cast<int32_t>(header);
    for (const size_t end : ends_) *word++ = static_cast<int32_t>(header + end);
    std::copy(text_.begin(), text_.end(), *data + header);
    return static_cast<int>(header + text_.size());
  }

  // Takes over `shape`. Null keeps the tensor's.
  void WriteToTensor(TfLiteTensor* tensor, TfLiteIntArray* shape) const {
    TfLiteTensorDataFree(tensor);
    tensor->bytes = std::max(WriteToBuffer(&tensor->data.raw), 0);
    tensor->allocation_type = kTfLiteDynamic;
    if (shape == nullptr || shape == tensor->dims) return;
    TfLiteIntArrayFree(tensor->dims);
    tensor->dims = shape;
  }
  void WriteToTensorAsVector(TfLiteTensor* tensor) const {
    WriteToTensor(tensor, ConvertVectorToTfLiteIntArray({static_cast<int>(ends_.size())}));
  }

 private:
  static uint64_t HeaderBytes(uint64_t strings) { return (strings + 2) * sizeof(int32_t); }

  size_t max_text_bytes_;
  std::string text_;
  std::vector<size_t> ends_;
};

}  // namespace gearbox_abi
}  // namespace tflite
