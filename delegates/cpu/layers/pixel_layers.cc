// Layers without a filter, which treat each pixel alone: layer and RMS normalisation, softmax, and
// elementwise ops that have no layer before them. They work on blocks that fit the first-level
// cache, so a series of steps reads main memory once.

#include <algorithm>
#include <cmath>
#include <vector>

#include "delegates/cpu/layers/layers.h"
#include "delegates/cpu/layers/weights.h"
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
                 kernels_.normalize(
                     {reinterpret_cast<const float*>(in), reinterpret_cast<float*>(out), pixels,
                      output.channels},
                     {options_.subtracts_mean, options_.epsilon, gamma_.data(), beta_.data()});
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

// Bytes are computed as floats.
class Softmax : public Layer {
 public:
  Softmax(const compute::Kernels& kernels, const graph::Node& node, float beta)
      : Layer(kernels, PixelsOf(node.input(0)), PixelsOf(node.output())),
        beta_(beta),
        block_pixels_(std::max<int64_t>(PixelsAtOnce(input) / (input.is_bytes() ? 4 : 1), 1)) {
    traits.name = "Softmax";
    traits.cycles = input.elements() * 12 / kernels.lanes + input.pixels() * 20;
    if (!input.is_bytes()) return;
    scales_.assign(std::max<int64_t>(block_pixels_ * input.channels, kernels.lanes),
                   1 / node.output().scale());
    limits_ = QuantizedLimits({}, node.output());
    ReserveScratch(sizeof(float) * scales_.size());
  }

  void Run(const Job& job) const override {
    ForEachRun(
        *this, job, block_pixels_, [&](const char* in, char* out, int64_t first_pixel, int pixels) {
          if (input.is_bytes()) {
            auto* floats = reinterpret_cast<float*>(job.scratch);
            const int count = pixels * input.channels;
            kernels_.recode(in, input.format, count, compute::Encoding::kFloat32, floats);
            kernels_.softmax({floats, floats, pixels, input.channels}, beta_);
            kernels_.requantize(
                {floats, true, 0, {scales_.data(), limits_, output.format}, 1, count, out, 0});
          } else {
            kernels_.softmax({reinterpret_cast<const float*>(in), reinterpret_cast<float*>(out),
                              pixels, input.channels},
                             beta_);
          }
          epilogue.RunInPlace(out, first_pixel, pixels, job.channels);
        });
  }

 private:
  float beta_;
  int64_t block_pixels_;
  std::vector<float> scales_;  // For bytes. All are the same.
  compute::Limits limits_;
};

}  // namespace

std::unique_ptr<Layer> MakeElementwise(const compute::Kernels& kernels, TensorView input) {
  return std::make_unique<Elementwise>(kernels, ElementwiseImage(input));
}

std::unique_ptr<Layer> MakeLayerNorm(const compute::Kernels& kernels, const graph::Node& node) {
  return std::make_unique<LayerNorm>(kernels, node, PixelsOf(node.input(0)));
}

std::unique_ptr<Layer> MakeSoftmax(const compute::Kernels& kernels, const graph::Node& node) {
  const graph::Value input = node.input(0);
  const float beta = node.options<TfLiteSoftmaxParams>().beta *
                     (input.type() == kTfLiteFloat32 ? 1 : input.scale());
  if (input.rank() == 0 || input.shape() != node.output().shape() || !std::isnormal(beta) ||
      beta < 0)
    return {};
  return std::make_unique<Softmax>(kernels, node, beta);
}

}  // namespace gearbox::cpu
