#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "runtime/kernels/framework/quantization.h"
#include "runtime/kernels/linear/arithmetic.h"

namespace gearbox::kernels {

// Turns sums into output values: adds the bias, scales, and applies the activation.
class OutputStage {
 public:
  // Sums for a range of channels of consecutive output rows.
  struct Block {
    const void* sums;  // A vector may be loaded from any of them.
    int64_t stride;    // Elements from one row of sums to the next.
    int64_t first_row;
    int64_t rows;
    int64_t first_channel;
    int64_t channels;
    float input_scale;  // What Stage returned.
  };

  // For Prepare.
  void Reset() { configured_ = false; }

  // Call in each Invoke, before Write. The output's innermost axis holds the channels.
  absl::Status Begin(const Operands& operands, Arithmetic arithmetic);

  void Write(const Block& block) const;

 private:
  friend struct OutputLoops;

  absl::Status Configure(const Operands& operands);
  void ConfigureMultipliers(const Operands& operands);
  void ReadBias(TensorView bias);

  bool configured_ = false;
  Arithmetic arithmetic_ = Arithmetic::kFloat;
  TfLiteType output_type_ = kTfLiteFloat32;
  void* output_ = nullptr;
  int64_t channels_ = 0;
  int32_t zero_point_ = 0;
  Range<float> real_range_ = {};
  Range<int32_t> range_ = {};  // Less the zero point.

  // One for each channel; those that vectors are loaded from are padded.
  std::vector<float> bias_;
  std::vector<float> scales_;
  std::vector<int32_t> integer_bias_;
  std::vector<FixedPointMultiplier> multipliers_;
  // The parts of the multipliers. Empty unless all are below 1, as in any ordinary model.
  std::vector<int32_t> mantissas_;
  std::vector<int32_t> shifts_;
  // The channels whose bias is so large that adding a sum to it may overflow 32 bits. Converters
  // clip the bias of a channel with tiny weights to the ends of int32.
  std::vector<int64_t> wide_channels_;
};

}  // namespace gearbox::kernels
