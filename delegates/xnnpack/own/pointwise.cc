// Products that treat each pixel alone: fully connected ops and 1x1 convolutions.

#include <vector>

#include "delegates/xnnpack/own/layers.h"
#include "delegates/xnnpack/own/product_layer.h"

namespace gearbox::xnnpack::own {
namespace {

// Bounds the scratch memory of a block of pixels.
constexpr int kMostDepth = 1 << 16;

class Pointwise : public ProductLayer {
 public:
  Pointwise(const simd::Kernels& kernels, const graph::Node& node, const Image& from,
            const Image& to, TfLiteFusedActivation activation)
      : ProductLayer(kernels, node, from, to, activation, 1),
        is_dynamic_range_(uses_words() && !from.is_bytes()) {
    traits.name = "Pointwise";
  }

  bool Prepare(WeightStore& store) override {
    for (int pixel = 0; pixel < block_pixels(); ++pixel) offsets_.push_back(pixel * input.channels);
    if (input.format.encoding != left_encoding()) {
      words_at_ = ReserveScratch(sizeof(int16_t) * block_pixels() * input.channels);
      steps_at_ = ReserveScratch(sizeof(float) * block_pixels());
    }
    return PrepareProduct(store, {0});
  }

  void Run(const Job& job) const override {
    ForEachRun(*this, job, block_pixels(),
               [&](const char* in, char* out, int64_t first_pixel, int pixels) {
                 Block block = {in, offsets_.data(), first_pixel, pixels, out};
                 if (input.format.encoding != left_encoding()) ConvertToWords(job, block);
                 Multiply(job, block);
               });
  }

 private:
  void ConvertToWords(const Job& job, Block& block) const {
    auto* words = reinterpret_cast<int16_t*>(job.scratch + words_at_);
    if (is_dynamic_range_) {
      auto* steps = reinterpret_cast<float*>(job.scratch + steps_at_);
      for (int pixel = 0; pixel < block.pixels; ++pixel) {
        steps[pixel] = kernels_.quantize_row(static_cast<const float*>(block.a) + offsets_[pixel],
                                             input.channels, words + offsets_[pixel]);
      }
      block.steps = steps;
    } else {
      kernels_.widen(block.a, input.format, int64_t{block.pixels} * input.channels,
                     simd::Format::kWords, words);
    }
    block.a = words;
  }

  bool is_dynamic_range_;
  std::vector<int32_t> offsets_;
  size_t words_at_ = 0;
  size_t steps_at_ = 0;
};

}  // namespace

std::unique_ptr<Layer> MakePointwise(const simd::Kernels& kernels, const graph::Node& node,
                                     TfLiteFusedActivation activation) {
  const graph::Value filter = node.input(1);
  const Image to = PixelsOf(node.output());
  // A fully connected op may read its input under another shape.
  const Image from = {to.batch, to.height, to.width, static_cast<int>(filter.shape().last()),
                      FormatOf(node.input(0))};
  const bool is_dynamic_range = !from.is_bytes() && filter.type() != kTfLiteFloat32;
  if (from.channels > kMostDepth || (is_dynamic_range && to.channels < kernels.lanes)) return {};
  return std::make_unique<Pointwise>(kernels, node, from, to, activation);
}

}  // namespace gearbox::xnnpack::own
