#include "delegates/gpu/lowering/winograd.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gearbox::gpu {
namespace {

constexpr int64_t kProducts = 16;
// With fewer channels, the transforms' traffic costs more than the products that they save. With
// fewer tiles, the larger weights do.
constexpr int64_t kFewestChannels = 32;
constexpr int64_t kFewestTiles = 32;
// A transformed weight is at most 2.25 times this, which float16 holds.
constexpr float kLargestWeight = 16384;

int64_t TilesOf(const Shape& shape) {
  return shape[0] * DivideUp(shape[1], 2) * DivideUp(shape[2], 2);
}

// From [channel][3][3][depth] to [channel][4][4][depth].
Numbers TransformWeights(const Numbers& weights, int64_t depth) {
  const auto spread = [](float a, float b, float c) {
    return std::array<float, 4>{a, (a + c + b) / 2, (a + c - b) / 2, c};
  };
  Numbers transformed(weights.size() / 9 * kProducts);
  for (int64_t channel = 0; channel < static_cast<int64_t>(weights.size()) / 9 / depth; ++channel) {
    for (int64_t at = 0; at < depth; ++at) {
      const float* taps = &weights[channel * 9 * depth + at];
      std::array<float, 4> lines[3];
      for (int64_t y = 0; y < 3; ++y, taps += 3 * depth) {
        lines[y] = spread(taps[0], taps[depth], taps[2 * depth]);
      }
      for (int64_t x = 0; x < 4; ++x) {
        const std::array<float, 4> column = spread(lines[0][x], lines[1][x], lines[2][x]);
        for (int64_t y = 0; y < 4; ++y) {
          transformed[(channel * kProducts + y * 4 + x) * depth + at] = column[y];
        }
      }
    }
  }
  return transformed;
}

}  // namespace

bool SuitsWinograd(const Builder& builder, graph::Value filter, const Window& window,
                   const Shape& shape) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.filter == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!builder.ok() || filter.type() != kTfLiteFloat32 || !filter.is_constant() ||
      !is_plain(window.y) || !is_plain(window.x) || TilesOf(shape) < kFewestTiles ||
      std::min(filter.dim(0), filter.dim(3)) < kFewestChannels) {
    return false;
  }
  // The direct form may fit the device where these larger tensors do not.
  const int64_t widest = DivideUp(std::max(filter.dim(0), filter.dim(3)), 16) * 16;
  const int64_t values = kProducts * std::max(TilesOf(shape), widest) * widest;
  if (BytesOf(values, Storage::kFloat) >
      std::min<uint64_t>(builder.device().max_buffer_bytes, 1 << 27)) {
    return false;
  }
  const Numbers weights = ReadNumbers(filter);
  return std::all_of(weights.begin(), weights.end(),
                     [](float weight) { return std::abs(weight) <= kLargestWeight; });
}

void ConvolveByWinograd(Builder& builder, Layer& layer, const Window& window, const Shape& shape) {
  const Tensor input = layer.input();
  const int64_t tiles = TilesOf(shape);
  const int64_t depth = input.channels();
  const auto add_sizes = [&](Launch& launch) {
    window.AddTo(
        launch.Ints({DivideUp(shape[1], 2), DivideUp(shape[2], 2), tiles, input.slices()}));
  };

  const Tensor transformed = builder.Allocate({kProducts, tiles, depth}, input.storage);
  Launch before("winograd_input", FlatVariants(builder.device(), tiles * input.slices()));
  add_sizes(before.ReadInput(input).WriteOutput(transformed));
  builder.Run(before, transformed.shape);

  layer.SetInput(transformed, 0, false);
  layer.PackPanels(
      {{kProducts, depth}, {shape[3], kProducts * depth}, {1, 0}, {depth, 1}, 1, TransformWeights});
  if (!builder.ok()) return;
  Numbers pairs;
  for (int32_t product = 0; product < kProducts; ++product)
    pairs.insert(pairs.end(), 2, BitsOf(product));
  const Shape sums = {kProducts, tiles, shape[3]};
  const Tensor products =
      builder.Produce(layer.Multiply(sums, tiles, std::move(pairs)), sums, Storage::kFloat);

  Launch after("winograd_output", FlatVariants(builder.device(), tiles * products.slices()));
  add_sizes(after.Read(products).ReadInput(input).ReadWeights(layer.weights()));
  layer.Finish(after, shape);
}

}  // namespace gearbox::gpu
