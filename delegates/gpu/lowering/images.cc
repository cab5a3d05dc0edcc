// Pooling, resizing and moving blocks of pixels. Quantised values are pooled and blended as they
// are stored.
//
// Only pooling and bilinear resizing have kernels of their own. Nearest-neighbour resizing and the
// block ops are built from Remap, reshapes and transpositions.

#include <algorithm>
#include <cmath>

#include "delegates/gpu/lowering/lowering.h"
#include "delegates/gpu/lowering/windows.h"

namespace gearbox::gpu {
namespace {

// As image.cl numbers them.
enum class Pool { kMaximum, kAverage, kRoundedAverage, kL2 };

Pool PoolOf(const graph::Node& node) {
  if (node.code() == kTfLiteBuiltinMaxPool2d) return Pool::kMaximum;
  if (node.code() == kTfLiteBuiltinL2Pool2d) return Pool::kL2;
  return Is8Bit(node.output()) ? Pool::kRoundedAverage : Pool::kAverage;
}

bool CoversInput(const WindowAxis& axis) {
  return axis.output == 1 && axis.TapsAt(0).count() == axis.input;
}

// A window over the whole image is a reduction, which a work-group can share out.
Term PoolWhole(Builder& builder, const Tensor& input, Pool pool) {
  constexpr uint32_t kPixels = 0b0110;
  if (pool == Pool::kMaximum) return Reduce(builder, input, kPixels, Reduction::kLargest);
  return {pool == Pool::kAverage ? "divide" : "rounded_mean",
          {Reduce(builder, input, kPixels, Reduction::kTotal),
           static_cast<float>(input.shape.Product(1, 3))}};
}

// How output positions along one axis map to input positions, in the CPU kernels' arithmetic.
struct Sampling {
  template <typename Params>
  Sampling(const graph::Node& node, int axis, const Params& options)
      : size(node.input(0).dim(axis)), shift(options.half_pixel_centers ? 0.5F : 0) {
    const int outputs = node.output().dim(axis);
    const int trim = options.align_corners && outputs > 1 ? 1 : 0;
    scale = static_cast<float>(size - trim) / static_cast<float>(outputs - trim);
  }

  float Scaled(int64_t output) const { return (static_cast<float>(output) + shift) * scale; }
  int32_t Clamp(float position) const {
    return static_cast<int32_t>(std::clamp<int64_t>(static_cast<int64_t>(position), 0, size - 1));
  }

  int size;
  float shift;
  float scale;
};

void RequireSameSteps(const graph::Node& node, Builder& builder) {
  builder.Require(SameTypeAndQuantization(node.input(0), node.output()),
                  "its input and output are quantised differently");
}

bool RequireResize(const graph::Node& node, Builder& builder) {
  builder.Integers(node.input(1));
  RequireSameSteps(node, builder);
  return RequireImages(builder, node.input(0), node.output()) &&
         builder.Require(node.input(0).dim(0) == node.output().dim(0) &&
                             node.input(0).dim(3) == node.output().dim(3),
                         "its input and output differ in batches or channels");
}

// Swaps the middle two of four groups of axes, which is what moves blocks between space and depth.
void SwapMiddle(const graph::Node& node, Builder& builder, const Shape& grouped) {
  const Tensor input = builder.Reshape(builder.Input(node.input(0)), grouped);
  if (builder.ok()) builder.SetOutput(node.output(), Transpose(builder, input, {0, 2, 1, 3}));
}

// What SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND share. Their spatial tensor lies within the image
// that the blocks of their batched one make up.
struct Blocks {
  Blocks(const graph::Node& node, Builder& builder, graph::Value spatial, graph::Value batched)
      : sides(builder.Integers(node.input(1))), margins(builder.Integers(node.input(2))) {
    const auto is_modest = [](int64_t value) { return value >= 0 && value < 1 << 20; };
    builder.Require(sides.size() == 2 && std::all_of(sides.begin(), sides.end(), is_modest) &&
                        margins.size() == 4 &&
                        std::all_of(margins.begin(), margins.end(), is_modest),
                    "its blocks or margins are not two-dimensional, or are too large");
    if (!RequireImages(builder, spatial, batched)) return;
    image = {spatial.dim(0), batched.dim(1) * sides[0], batched.dim(2) * sides[1], spatial.dim(3)};
  }

  std::vector<int64_t> sides;
  std::vector<int64_t> margins;
  Shape image;
};

}  // namespace

void LowerPool(const graph::Node& node, Builder& builder) {
  const auto& options = node.options<TfLitePoolParams>();
  const graph::Value output = node.output();
  RequireSameSteps(node, builder);
  if (!RequireImages(builder, node.input(0), output)) return;
  const Shape shape = node.input(0).shape();
  const Window window(builder,
                      SlideWindow(options.padding, node.input(0).dim(1), options.filter_height,
                                  options.stride_height),
                      SlideWindow(options.padding, node.input(0).dim(2), options.filter_width,
                                  options.stride_width));
  const Tensor pooled = {{shape[0], window.y.output, window.x.output, shape[3]}};
  const Tensor input = builder.Input(node.input(0));
  if (!builder.Require(pooled.shape == output.shape(), "its output does not match its window"))
    return;

  const Pool pool = PoolOf(node);
  Term result = 0.0F;
  if (pool != Pool::kL2 && CoversInput(window.y) && CoversInput(window.x)) {
    result = PoolWhole(builder, input, pool);
  } else {
    const int64_t count = pooled.total_slices();
    Launch launch("pool", FlatVariants(builder.device(), count));
    window.AddTo(launch.ReadInput(input).Ints({count}))
        .Set(Spec::kMode, static_cast<int>(pool))
        .Flops(pooled.shape.elements() * std::min(window.taps(), shape.Product(1, 3)));
    result = builder.Produce(launch, pooled.shape, Storage::kFloat);
  }
  if (options.activation != kTfLiteActNone) {
    const auto [low, high] = builder.Bounds(options.activation, output);
    result = Term("clamp", {result, low + ZeroPointOf(output), high + ZeroPointOf(output)});
  }
  builder.ComputeOutput(output, result);
}

void LowerResizeBilinear(const graph::Node& node, Builder& builder) {
  const Shape shape = node.output().shape();
  if (!RequireResize(node, builder) ||
      !builder.Require(shape[1] + shape[2] <= 1 << 20, "its sides add up to over 1048576")) {
    return;
  }
  auto options = node.options<TfLiteResizeBilinearParams>();
  if (options.align_corners) options.half_pixel_centers = false;
  Numbers blends;
  for (const int axis : {1, 2}) {
    const Sampling sampling(node, axis, options);
    for (int64_t at = 0; at < shape[axis]; ++at) {
      const float position = sampling.Scaled(at) - sampling.shift;
      const float below = std::floor(position);
      const int32_t first = sampling.Clamp(below);
      const int32_t second = sampling.Clamp(std::ceil(position));
      // No share is zero, since that times an infinity is NaN.
      blends.insert(blends.end(),
                    {BitsOf(first), BitsOf(second), first == second ? 0.5F : position - below, 0});
    }
  }
  const Tensor input = builder.Input(node.input(0));
  const int64_t count = Tensor{shape}.total_slices();
  Term result = builder.Produce(Launch("interpolate", FlatVariants(builder.device(), count))
                                    .ReadInput(input)
                                    .Read(builder.Table(std::move(blends), Storage::kInt32))
                                    .Ints({count})
                                    .Ints({input.shape[1], input.shape[2], shape[1], shape[2]})
                                    .Flops(9 * shape.elements()),
                                shape, Storage::kFloat);
  if (Is8Bit(node.output())) {
    const float lowest = node.output().type() == kTfLiteInt8 ? -128 : 0;
    result = Term("round_between", {result, lowest, lowest + 255});
  }
  builder.ComputeOutput(node.output(), result);
}

void LowerResizeNearest(const graph::Node& node, Builder& builder) {
  if (!RequireResize(node, builder)) return;
  const auto& options = node.options<TfLiteResizeNearestNeighborParams>();
  std::vector<AxisMap> maps = IdentityMaps(node.output().shape());
  for (const int axis : {1, 2}) {
    maps[axis].position = [&options, sampling = Sampling(node, axis, options)](int64_t at) {
      const float position = sampling.Scaled(at);
      return sampling.Clamp(options.align_corners ? std::round(position) : position);
    };
  }
  builder.SetOutput(node.output(), Remap(builder, builder.Input(node.input(0)), maps));
}

void LowerDepthToSpace(const graph::Node& node, Builder& builder) {
  const Shape shape = node.input(0).shape();
  const int block = node.options<TfLiteDepthToSpaceParams>().block_size;
  if (builder.Require(shape.rank() == 4 && block > 0, "its input or block is malformed")) {
    SwapMiddle(node, builder, {shape[0] * shape[1], shape[2], block, shape[3] / block});
  }
}

void LowerSpaceToDepth(const graph::Node& node, Builder& builder) {
  const Shape shape = node.input(0).shape();
  const int block = node.options<TfLiteSpaceToDepthParams>().block_size;
  if (builder.Require(shape.rank() == 4 && block > 0, "its input or block is malformed")) {
    SwapMiddle(node, builder,
               {shape[0] * (shape[1] / block), block, shape[2] / block, block * shape[3]});
  }
}

void LowerSpaceToBatch(const graph::Node& node, Builder& builder) {
  const Blocks blocks(node, builder, node.input(0), node.output());
  if (!builder.ok()) return;
  const Shape& image = blocks.image;
  std::vector<AxisMap> maps = IdentityMaps(image);
  maps[1] = StridedMap(1, image[1], -blocks.margins[0]);
  maps[2] = StridedMap(2, image[2], -blocks.margins[2]);
  const Tensor cut = builder.Reshape(
      Remap(builder, builder.Input(node.input(0)), maps, ZeroPointOf(node.output())),
      {image[0], node.output().dim(1), blocks.sides[0], node.output().dim(2), blocks.sides[1],
       image[3]});
  builder.SetOutput(node.output(), Transpose(builder, cut, {2, 4, 0, 1, 3, 5}));
}

void LowerBatchToSpace(const graph::Node& node, Builder& builder) {
  const Blocks blocks(node, builder, node.output(), node.input(0));
  if (!builder.ok()) return;
  const Shape& image = blocks.image;
  const Tensor cut = builder.Reshape(builder.Input(node.input(0)),
                                     {blocks.sides[0], blocks.sides[1], image[0],
                                      node.input(0).dim(1), node.input(0).dim(2), image[3]});
  const Tensor whole = builder.Reshape(Transpose(builder, cut, {2, 3, 0, 4, 1, 5}), image);
  std::vector<AxisMap> maps = IdentityMaps(node.output().shape());
  maps[1] = StridedMap(1, maps[1].size, blocks.margins[0]);
  maps[2] = StridedMap(2, maps[2].size, blocks.margins[2]);
  builder.SetOutput(node.output(), Remap(builder, whole, maps));
}

}  // namespace gearbox::gpu
