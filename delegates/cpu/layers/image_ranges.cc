#include "delegates/cpu/layers/image_ranges.h"

#include <algorithm>
#include <cmath>

namespace gearbox::cpu {

ImageRanges::ImageRanges(const compute::Kernels& kernels, const Layer& reader, const Buffer* input,
                         int threads)
    : kernels_(kernels),
      input_(input),
      images_(reader.input.batch),
      image_elements_(reader.input.elements() / images_),
      is_symmetric_(reader.traits.image_quantizing == ImageQuantizing::kSymmetric) {
  name = "Range";
  if (image_elements_ / 4 >= kLeastSharedCycles) tasks = threads;
  extremes_.resize(size_t{1} * images_ * tasks);
}

absl::Status ImageRanges::Run(int task, bool /*resumes*/, char* /*scratch*/) {
  const int64_t begin = image_elements_ * task / tasks;
  const int64_t end = image_elements_ * (task + 1) / tasks;
  const auto* values = reinterpret_cast<const float*>(input_->data) + begin;
  for (int64_t image = 0; image < images_; ++image) {
    extremes_[image * tasks + task] =
        kernels_.find_extremes(values + image * image_elements_, end - begin);
  }
  return absl::OkStatus();
}

compute::Quantization ImageRanges::QuantizationOf(int image) const {
  float low = 0;
  float high = 0;
  for (int task = 0; task < tasks; ++task) {
    const compute::Limits& part = extremes_[int64_t{image} * tasks + task];
    if (std::isnan(part.max)) return QuantizationFor(part, is_symmetric_);
    low = std::min(low, part.min);
    high = std::max(high, part.max);
  }
  return QuantizationFor({low, high}, is_symmetric_);
}

// One input that rounds the other way moves its results by a whole step, so this follows the CPU
// kernels' arithmetic to the bit.
compute::Quantization QuantizationFor(compute::Limits extremes, bool is_symmetric) {
  const auto [low, high] = extremes;
  if (std::isnan(high)) return {{high, 128}, 1};
  if (low == high) return {{1, 128}, 1};
  if (is_symmetric) {
    const float magnitude = std::max(-low, high);
    return {{magnitude / 127, 128}, 127 / magnitude};
  }
  const double step = (double{high} - low) / 255;
  const double zero_point = std::fmin(std::fmax(std::round(127 - high / step), -128), 127);
  const auto rounded_step = static_cast<float>(step);
  return {{rounded_step, static_cast<int32_t>(zero_point) + 128}, 1 / rounded_step};
}

}  // namespace gearbox::cpu
