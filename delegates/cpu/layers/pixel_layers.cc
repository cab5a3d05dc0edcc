// Layers without a filter, which treat each pixel alone: layer and RMS normalisation, and
// elementwise ops that have no layer before them. They work on blocks that fit the first-level
// cache, so a series of steps reads main memory once.

#include <algorithm>
#include <vector>

#include "delegates/cpu/layers/layers.h"
#include "delegates/graph/fusion.h"

namespace gearbox::cpu {
namespace {

// As many as pass from step to step in the first-level cache.
int64_t PixelsAtOnce(const Image& image) {
  return std::max<int64_t>((12 << 10) / static_cast<int64_t>(image.pixel_bytes()), 1);
}

class Elementwise : public Layer {
 public:
  Elementwise(const compute::Kernels& kernels, const Image& image) : Layer(kernels, image, image) {
    traits.name = "Elementwise";
  }

  void Run(const Job& job) const override {
    ForEachRun(*this, job, PixelsAtOnce(output),
               [&](const char* in, char* out, int64_t first_pixel, int pixels) {
                 epilogue.Run(in, out, first_pixel, pixels, job.channels);
               });
  }
};

class LayerNorm : public Layer {
 public:
  LayerNorm(const compute::Kernels& kernels, const graph::Node& node, const Image& image)
      : Layer(kernels, image, image),
        options_(node.options<graph::LayerNormOptions>()),
        gamma_(ForEachChannel(node.input(1), 1)),
        beta_(ForEachChannel(node.input(2), 0)) {
    traits.name = options_.subtracts_mean ? "LayerNorm" : "RmsNorm";
    traits.cycles = image.elements() * 6 / kernels.lanes + image.pixels() * 30;
  }

  void Run(const Job& job) const override {
    ForEachRun(*this, job, PixelsAtOnce(output),
               [&](const char* in, char* out, int64_t first_pixel, int pixels) {
                 const size_t pitch = output.pixel_bytes();
                 for (size_t at = 0; at < pixels * pitch; at += pitch) {
                   kernels_.normalize(reinterpret_cast<const float*>(in + at), output.channels,
                                      options_.subtracts_mean, options_.epsilon, gamma_.data(),
                                      beta_.data(), reinterpret_cast<float*>(out + at));
                 }
                 epilogue.RunInPlace(out, first_pixel, pixels, job.channels);
               });
  }

 private:
  std::vector<float> ForEachChannel(graph::Value constant, float otherwise) const {
    std::vector<float> values(output.channels, otherwise);
    if (!constant.present()) return values;
    constant.ReadConstant(values.data());
    if (constant.elements() == 1) std::fill(values.begin(), values.end(), values.front());
    return values;
  }

  graph::LayerNormOptions options_;
  std::vector<float> gamma_;
  std::vector<float> beta_;
};

}  // namespace

std::unique_ptr<Layer> MakeElementwise(const compute::Kernels& kernels, TensorView input) {
  return std::make_unique<Elementwise>(kernels, PixelsOf(input));
}

std::unique_ptr<Layer> MakeLayerNorm(const compute::Kernels& kernels, const graph::Node& node) {
  const Image image = PixelsOf(node.input(0));
  if (image.channels < kernels.lanes) return {};
  return std::make_unique<LayerNorm>(kernels, node, image);
}

}  // namespace gearbox::cpu
