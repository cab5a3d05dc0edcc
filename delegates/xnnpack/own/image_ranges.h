#pragma once

#include <cstdint>
#include <vector>

#include "delegates/xnnpack/own/layer.h"
#include "delegates/xnnpack/plan/buffers.h"
#include "delegates/xnnpack/plan/stage.h"

namespace gearbox::xnnpack::own {

// A dynamic-range convolution quantises each image as a whole. This stage comes before it, and
// finds the range of each.
class ImageRanges : public Stage {
 public:
  ImageRanges(const simd::Kernels& kernels, const Layer& reader, const Buffer* input, int threads);

  absl::Status Run(int task, bool resumes, char* scratch) override;

  // Once all tasks have run.
  simd::Quantization QuantizationOf(int image) const;

 private:
  const simd::Kernels& kernels_;
  const Buffer* input_;
  int images_;
  int64_t image_elements_;
  bool is_symmetric_;
  std::vector<simd::Limits> extremes_;  // By image, and then by task.
};

}  // namespace gearbox::xnnpack::own
