// Reads and writes runs of a float32, float16 or per-tensor quantised tensor as real numbers.

#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "runtime/c/views/element_type.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox::kernels {

// Checks the type, and that an integer tensor has one positive scale.
absl::Status CheckReals(absl::string_view role, TensorView tensor, TypeSet allowed);

void ReadReals(TensorView tensor, int64_t first, int64_t count, float* reals);
void WriteReals(const float* reals, int64_t first, int64_t count, TensorView tensor);

}  // namespace gearbox::kernels
