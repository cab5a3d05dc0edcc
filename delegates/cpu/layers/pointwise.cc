// Products that treat each pixel alone: fully connected ops and 1x1 convolutions. The input is
// already a matrix with a row for each pixel, so it is multiplied where it lies. Only when the
// kernel wants another encoding is a block of pixels first converted into scratch memory.

#include <vector>

#include "delegates/cpu/layers/gemm_layer.h"
#include "delegates/cpu/layers/layers.h"

namespace gearbox::cpu {
namespace {

// Bounds the scratch memory of a block of pixels.
constexpr int kMostDepth = 1 << 16;

class Pointwise : public GemmLayer {
 public:
  Pointwise(const compute::Kernels& kernels, const graph::Node& node, const Image& from,
            const Image& to, TfLiteFusedActivation activation)
      : GemmLayer(kernels, node, from, to, activation, 1),
        quantizes_rows_(uses_integers() && !from.is_bytes() && !quantizes_images()) {
    traits.name = "Pointwise";
  }

  bool Prepare(graph::WeightStore& store) override {
    for (int pixel = 0; pixel < block_pixels(); ++pixel) offsets_.push_back(pixel * input.channels);
    // A last step of bytes could reach past the end of a tensor.
    converts_ = !input.format.Suits(left_encoding()) ||
                (left_encoding() == compute::Encoding::kInt8 && input.channels % 4 != 0);
    if (converts_) {
      left_at_ = ReserveScratch(BytesOf(left_encoding(), int64_t{block_pixels()} * input.channels));
      scales_at_ = ReserveScratch(sizeof(compute::RowScale) * block_pixels());
    }
    return PrepareGemm(store, {0});
  }

  void Run(const Job& job) const override {
    ForEachRun(*this, job, block_pixels(),
               [&](const char* in, char* out, int64_t first_pixel, int pixels) {
                 Block block = {in, offsets_.data(), first_pixel, pixels, out};
                 if (converts_) Convert(job, block);
                 Multiply(job, block);
               });
  }

 private:
  void Convert(const Job& job, Block& block) const {
    char* left = job.scratch + left_at_;
    if (quantizes_rows_) {
      auto* scales = reinterpret_cast<compute::RowScale*>(job.scratch + scales_at_);
      kernels_.quantize_rows(static_cast<const float*>(block.a), block.pixels, input.channels,
                             left_encoding(), left, scales);
      block.row_scales = scales;
    } else {
      ConvertInput(kernels_, job, input.format, block.a, int64_t{block.pixels} * input.channels,
                   left_encoding(), left);
    }
    block.a = left;
  }

  bool quantizes_rows_;
  bool converts_ = false;
  std::vector<int32_t> offsets_;
  size_t left_at_ = 0;
  size_t scales_at_ = 0;
};

}  // namespace

std::unique_ptr<Layer> MakePointwise(const compute::Kernels& kernels, const graph::Node& node,
                                     TfLiteFusedActivation activation) {
  const graph::Value filter = node.input(1);
  const Image to = PixelsOf(node.output());
  // A fully connected op may read its input under another shape.
  const Image from = {to.batch, to.height, to.width, static_cast<int>(filter.shape().last()),
                      FormatOf(node.input(0))};
  if (from.channels > kMostDepth) return {};
  return std::make_unique<Pointwise>(kernels, node, from, to, activation);
}

}  // namespace gearbox::cpu
