// String tensors. The data is an int32 count N, then N + 1 int32 offsets from the start of the
// data, then the bytes of the strings.

#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox {

// The most that Gearbox puts in one tensor.
inline constexpr int64_t kMaxStrings = int64_t{1} << 24;

// Views of the strings, one for each element. Fails if the data is malformed.
absl::StatusOr<std::vector<absl::string_view>> ReadStrings(TensorView tensor);

// Replaces the data of a dynamic string tensor, leaving its shape alone. `strings` may point into
// the old data. Fails past 2 GiB, the reach of the offsets.
absl::Status WriteStrings(absl::Span<const absl::string_view> strings, TensorView tensor);

}  // namespace gearbox
