#pragma once

#include <cstdint>
#include <vector>

#include "delegates/cpu/layers/layer.h"
#include "delegates/cpu/plan/buffers.h"
#include "delegates/cpu/plan/stage.h"

namespace gearbox::cpu {

// How the CPU kernels quantise floats whose range, with zero, is `extremes`.
compute::Quantization QuantizationFor(compute::Limits extremes, bool is_symmetric);

// A dynamic-range convolution quantises each image as a whole. This stage comes before it, and
// finds the range of each.
class ImageRanges : public Stage {
 public:
  ImageRanges(const compute::Kernels& kernels, const Layer& reader, const Buffer* input,
              int threads);

  absl::Status Run(int task, bool resumes, char* scratch) override;

  // Once all tasks have run.
  compute::Quantization QuantizationOf(int image) const;

 private:
  const compute::Kernels& kernels_;
  const Buffer* input_;
  int images_;
  int64_t image_elements_;
  bool is_symmetric_;
  std::vector<compute::Limits> extremes_;  // By image, and then by task.
};

}  // namespace gearbox::cpu
