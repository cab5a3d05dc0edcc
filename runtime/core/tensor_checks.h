// What makes a tensor sound on its own, whichever ops use it.

#pragma once

#include "absl/status/status.h"
#include "base/shape.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox::core {

// Checks the shape, the affine quantisation, and a constant's size, strings and sparsity.
absl::Status CheckDescription(TensorView tensor);

// Checks that a tensor quantised per channel would have one scale for each channel of `shape`.
absl::Status CheckChannelCount(TensorView tensor, const Shape& shape);

// Checks blockwise quantisation, whose scales are another of the subgraph's `tensors`.
absl::Status CheckBlocks(TensorView tensor, absl::Span<TfLiteTensor> tensors);

}  // namespace gearbox::core
