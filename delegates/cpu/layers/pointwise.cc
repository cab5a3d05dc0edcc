// Products that treat each pixel alone: fully connected ops and 1x1 convolutions. The input is
// already a matrix with a row for each pixel, so it is multiplied where it lies. Only when the
// kernel wants another encoding is a block of pixels first converted into scratch memory.

#include <vector>

#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/layers/product.h"

namespace gearbox::cpu {
namespace {

// Bounds the scratch memory of a block of pixels.
constexpr int kMostDepth = 1 << 16;

class Pointwise : public Layer {
 public:
  Pointwise(const compute::Kernels& kernels, const graph::Node& node, const Image& from,
            const Image& to)
      : Layer(kernels, from, to), filter_(node.input(1)), product_(kernels, node, to.pixels(), 1) {
    product_.Describe(traits);
    traits.name = "Pointwise";
  }

  bool Prepare(graph::WeightStore& store) override {
    FilterReader filter(filter_);
    if (!product_.Prepare(*this, store, filter, {0})) return false;
    epilogue.OfferSum([this](compute::Limits limits) { return product_.TakeSum(limits); });
    for (int pixel = 0; pixel < product_.block_pixels(); ++pixel)
      offsets_.push_back(pixel * input.channels);
    // A tensor of bytes may have nothing after its end.
    converts_ = !input.format.Suits(product_.left_encoding()) ||
                (product_.left_encoding() == compute::Encoding::kInt8 && product_.overreads());
    if (converts_) {
      left_at_ = ReserveScratch(
          BytesOf(product_.left_encoding(), int64_t{product_.block_pixels()} * input.channels));
      scales_at_ = ReserveScratch(sizeof(compute::RowScale) * product_.block_pixels());
    }
    return true;
  }

  void Run(const Job& job) const override {
    ForEachRun(*this, job, product_.block_pixels(),
               [&](const char* in, char* out, int64_t first_pixel, int pixels) {
                 Product::Block block = {in, offsets_.data(), pixels, out, output.channels};
                 block.addend = epilogue.AddendFrom(first_pixel);
                 if (converts_) Convert(job, block);
                 product_.Multiply(job, block, job.channels);
                 epilogue.RunInPlace(out, first_pixel, pixels, job.channels);
               });
  }

 private:
  void Convert(const Job& job, Product::Block& block) const {
    char* left = job.scratch + left_at_;
    auto* scales = reinterpret_cast<compute::RowScale*>(job.scratch + scales_at_);
    if (product_.has_word_weights()) {
      kernels_.quantize_by_norm(static_cast<const float*>(block.a), block.pixels, input.channels,
                                reinterpret_cast<int16_t*>(left), scales);
      block.row_scales = scales;
    } else if (product_.uses_integers() && !input.is_bytes() && !quantizes_images()) {
      kernels_.quantize_rows(static_cast<const float*>(block.a), block.pixels, input.channels,
                             product_.left_encoding(), left, scales);
      block.row_scales = scales;
    } else {
      ConvertInput(kernels_, job, input.format, block.a, int64_t{block.pixels} * input.channels,
                   product_.left_encoding(), left);
    }
    block.a = left;
  }

  graph::Value filter_;  // Valid until Prepare returns.
  Product product_;
  bool converts_ = false;
  std::vector<int32_t> offsets_;
  size_t left_at_ = 0;
  size_t scales_at_ = 0;
};

}  // namespace

std::unique_ptr<Layer> MakePointwise(const compute::Kernels& kernels, const graph::Node& node) {
  const graph::Value filter = node.input(1);
  const Image to = PixelsOf(node.output());
  // A fully connected op may read its input under another shape.
  const Image from = {to.batch, to.height, to.width, static_cast<int>(filter.shape().last()),
                      FormatOf(node.input(0))};
  if (from.channels > kMostDepth) return {};
  return std::make_unique<Pointwise>(kernels, node, from, to);
}

}  // namespace gearbox::cpu
