#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "runtime/c/views/tensor_view.h"
#include "tools/array.h"

namespace gearbox::tools {

// Both ends are included.
struct ValueRange {
  int64_t low;
  int64_t high;
};

// Values for a tensor, the same for a seed on every machine: floats in [0, 1), quantised and 8-bit
// integers over their whole range, and short words for strings. Wider plain integers are zero,
// since they are usually indices and no other index is sure to be in range. With a `range`,
// stored numbers lie there instead.
absl::StatusOr<Array> RandomInput(TensorView tensor, const Shape& shape, uint32_t seed,
                                  std::optional<ValueRange> range);

}  // namespace gearbox::tools
