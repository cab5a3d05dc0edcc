#include "runtime/c/views/string_tensor.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "base/status_macros.h"

namespace gearbox {

absl::StatusOr<std::vector<absl::string_view>> ReadStrings(TensorView tensor) {
  const char* data = tensor.data<const char>();
  const auto word = [data](int64_t index) {
    int32_t value;
    std::memcpy(&value, data + index * sizeof(value), sizeof(value));
    return int64_t{value};
  };
  const int64_t count = tensor.elements();
  const auto size = static_cast<int64_t>(tensor.bytes());
  const int64_t header = (count + 2) * int64_t{sizeof(int32_t)};
  std::vector<absl::string_view> strings;
  if (count == 0) return strings;
  if (data == nullptr || size < header || word(0) != count) {
    return Invalid("string tensor '", tensor.name(), "' does not hold the ", count,
                   " strings that its shape calls for");
  }
  strings.reserve(count);
  for (int64_t index = 0; index < count; ++index) {
    const int64_t begin = word(index + 1);
    const int64_t end = word(index + 2);
    if (begin < header || end < begin || end > size) {
      return Invalid("string ", index, " of tensor '", tensor.name(), "' lies outside its data");
    }
    strings.emplace_back(data + begin, end - begin);
  }
  return strings;
}

absl::Status WriteStrings(absl::Span<const absl::string_view> strings, TensorView tensor) {
  if (tensor.type() != kTfLiteString || !tensor.is_dynamic()) {
    return Invalid("tensor '", tensor.name(), "' is not a writable string tensor");
  }
  const uint64_t header = (strings.size() + 2) * sizeof(int32_t);
  uint64_t size = header;
  for (const absl::string_view text : strings) size += text.size();
  if (size > std::numeric_limits<int32_t>::max()) {
    return OverLimit("string tensor '", tensor.name(), "' would be over the limit of 2 GiB");
  }
  TfLiteTensor fresh{};
  fresh.allocation_type = kTfLiteDynamic;
  if (TfLiteTensorRealloc(size, &fresh) != kTfLiteOk) {
    return OverLimit("out of memory for string tensor '", tensor.name(), "'");
  }
  int32_t* words = fresh.data.i32;
  *words++ = static_cast<int32_t>(strings.size());
  char* next = fresh.data.raw + header;
  for (const absl::string_view text : strings) {
    *words++ = static_cast<int32_t>(next - fresh.data.raw);
    next = std::copy(text.begin(), text.end(), next);
  }
  *words = static_cast<int32_t>(size);
  TfLiteTensorDataFree(tensor.raw());
  tensor.raw()->data = fresh.data;
  tensor.raw()->bytes = size;
  return absl::OkStatus();
}

}  // namespace gearbox
