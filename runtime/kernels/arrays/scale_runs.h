// Tensors whose scale may vary: per tensor, per channel, or in blocks.

#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/kernels/arrays/block_quantization.h"
#include "runtime/kernels/framework/op.h"

namespace gearbox::kernels {

// Sees a quantised int8, uint8, int16 or packed tensor as runs of elements that share a scale.
// Make one for each call from the runtime, after Check has passed for the tensor's present shape.
class ScaleRuns {
 public:
  static absl::Status Check(const Op& op, absl::string_view role, TensorView tensor);

  ScaleRuns(const Op& op, TensorView tensor);

  // Reads elements [first, first + count) of `stored`, which is laid out as the tensor's data is
  // and holds `type`.
  void Dequantize(TfLiteType type, const void* stored, int64_t first, int64_t count,
                  float* real) const;
  // Writes all elements, those of a packed type as a byte each. Not for a tensor in blocks.
  void Quantize(const float* real, void* stored) const;

 private:
  float scale(int64_t run) const { return blocks_ ? 1 : tensor_.scale(run % channels_); }
  int32_t zero_point(int64_t run) const {
    return blocks_ ? 0 : tensor_.zero_point(run % channels_);
  }

  TensorView tensor_;
  std::optional<BlockQuantization> blocks_;
  int64_t run_length_ = kMaxElements;
  int64_t channels_ = 1;
};

}  // namespace gearbox::kernels
