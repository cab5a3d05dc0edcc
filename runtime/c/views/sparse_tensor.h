// Sparse constants. schema/model.fbs describes the encoding.

#pragma once

#include "absl/status/status.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox {

// Checks that a sparse tensor's metadata agrees with its shape and with the size of its data.
absl::Status CheckSparsity(TensorView sparse);

// Writes all elements() of a tensor that passes CheckSparsity to `dense`; absent ones are zero.
void Densify(TensorView sparse, void* dense);

}  // namespace gearbox
