// Reads and writes runs of a float32, float16 or per-tensor quantised tensor as real numbers.

#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/c/views/element_type.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/kernels/framework/quantization.h"

namespace gearbox::kernels {

// Checks the type, and that an integer tensor has one positive scale.
absl::Status CheckReals(absl::string_view role, TensorView tensor, TypeSet allowed);

// Takes values, in the steps of one quantised tensor, to the stored values of another.
class Rescaling {
 public:
  Rescaling() = default;
  // The two have one type. Values stay as they are unless both are quantised.
  static absl::StatusOr<Rescaling> Between(TensorView from, TensorView to);

  bool is_identity() const { return factor_ == 1 && from_zero_point_ == to_zero_point_; }

  template <typename T>
  T Apply(float value) const {
    return RoundToQuantized<T>((value - static_cast<float>(from_zero_point_)) * factor_,
                               to_zero_point_);
  }

 private:
  float factor_ = 1;
  int32_t from_zero_point_ = 0;
  int32_t to_zero_point_ = 0;
};

void ReadReals(TensorView tensor, int64_t first, int64_t count, float* reals);
void WriteReals(const float* reals, int64_t first, int64_t count, TensorView tensor);

}  // namespace gearbox::kernels
