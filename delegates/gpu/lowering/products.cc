// Convolutions and matrix products.
//
// Each op is mapped to one of three kernels. A 1x1 convolution already has its input laid out as a
// matrix, so it goes to gemm.cl, with FULLY_CONNECTED and BATCH_MATMUL. Groups of one input channel
// go to depthwise.cl, and all other convolutions to convolution.cl. Kernels read whole slices, so
// groups that do not fill them are merged into block-diagonal matrices.

#include <algorithm>
#include <numeric>
#include <utility>

#include "delegates/gpu/lowering/layer.h"
#include "delegates/gpu/lowering/lowering.h"
#include "delegates/gpu/lowering/windows.h"
#include "delegates/gpu/lowering/winograd.h"
#include "delegates/graph/options.h"

namespace gearbox::gpu {
namespace {

// Dynamic-range convolutions quantise each image as a whole.
constexpr uint32_t kImageAxes = 0b1110;

// Multiplies matrices of `rows` rows. `pairs` has the left and right one of each product.
void Multiply(Builder& builder, Layer& layer, const Shape& shape, int64_t rows, Numbers pairs) {
  if (builder.ok()) layer.Finish(layer.Multiply(shape, rows, std::move(pairs)), shape);
}

Window WindowOf(const graph::Node& convolution, Builder& builder) {
  const auto axes = graph::ConvolutionWindow(convolution);
  if (!axes.ok()) return {builder, axes.status(), axes.status()};
  return {builder, (*axes)[0], (*axes)[1]};
}

// What CONV_2D and DEPTHWISE_CONV_2D share. The filter is [channels or 1, height, width, channels].
struct Convolution {
  template <typename Params>
  Convolution(const graph::Node& node, Builder& builder, const Params& options, int channel_axis)
      : filter(node.input(1).shape()),
        shape(node.output().shape()),
        layer(builder, {node.input(0), node.input(1), node.input(2), node.output(), channel_axis,
                        options.activation}),
        window(WindowOf(node, builder)),
        input(builder.Input(node.input(0))) {
    builder.Require(
        shape == Shape{input.shape[0], window.y.output, window.x.output, filter[channel_axis]},
        "its output does not match its window");
  }

  bool IsPointwise() const {
    const auto is_plain = [](const WindowAxis& axis) {
      return axis.filter == 1 && axis.pad_before == 0 && axis.output == axis.input &&
             (axis.stride == 1 || axis.output == 1);
    };
    return is_plain(window.y) && is_plain(window.x);
  }

  Shape filter;
  Shape shape;
  Layer layer;
  Window window;
  Tensor input;
};

bool RequireConvolution(Builder& builder, graph::Value input, graph::Value filter,
                        graph::Value output) {
  return RequireImages(builder, input, output) &&
         builder.Require(filter.rank() == 4 && filter.elements() > 0,
                         "its filter is empty or not 4-D");
}

void ConvolveDepthwise(Builder& builder, Convolution& conv) {
  if (!builder.ok()) return;
  Tensor output = {conv.shape};
  const WindowAxis& x = conv.window.x;
  // A single column lies in memory as a single line does, and work-items tile only lines.
  if (x.input == 1 && x.output == 1 && x.filter == 1 && x.pad_before == 0) {
    std::swap(conv.window.y, conv.window.x);
    std::swap(output.shape[1], output.shape[2]);
  }
  const int64_t multiplier = output.channels() / conv.input.channels();
  Launch launch =
      conv.layer.Begin("convolve_depthwise", DepthwiseVariants(builder.device(), output),
                       /*may_read_image=*/multiplier == 1);
  launch.Ints({output.shape.Product(0, 2), output.slices(), conv.input.channels(), multiplier});
  conv.window.AddTo(launch).Flops(2 * conv.shape.elements() * conv.window.taps());
  if (multiplier > 1) {
    launch.Set(Spec::kMultiplied, 1);
  } else if ((x.filter == 3 || x.filter == 5) && x.stride <= 2 && x.dilation == 1) {
    launch.Set(Spec::kFilterWidth, x.filter).Set(Spec::kStride, x.stride);
  }
  conv.layer.Finish(launch, conv.shape);
}

// The fewest groups that together fill whole slices on both sides, or else all.
int64_t GroupsToMerge(int64_t groups, int64_t inputs, int64_t outputs) {
  for (const int64_t count : {1, 2, 4}) {
    if (groups % count == 0 && count * inputs % 4 == 0 && count * outputs % 4 == 0) return count;
  }
  return groups;
}

FilterLayout LayoutOf(const Shape& filter, int64_t groups) {
  const int64_t columns = filter[0] / groups;
  return {{groups, columns * filter.Product(1, 4)},
          {columns, filter.Product(1, 4)},
          {filter.Product(1, 3), filter[3]},
          {filter[3], 1},
          GroupsToMerge(groups, filter[3], columns)};
}

void ConvolveTransposed(Builder& builder, const TfLiteTransposeConvParams& options,
                        const Layer::Operands& operands) {
  if (!RequireConvolution(builder, operands.input, operands.filter, operands.output)) return;
  const Shape filter = operands.filter.shape();
  const Shape shape = operands.output.shape();
  const auto slide = [&](int axis, int stride) {
    return SlideTransposedWindow(options.padding, operands.input.dim(axis),
                                 operands.output.dim(axis), operands.filter.dim(axis), stride);
  };
  Window window(builder, slide(1, options.stride_height), slide(2, options.stride_width));
  builder.Require(shape[0] == operands.input.dim(0) && filter[3] == operands.input.dim(3) &&
                      filter[0] == shape[3],
                  "it has groups, or its filter does not match its input and output");
  Layer layer(builder, operands);
  layer.SetInput(builder.Input(operands.input), kImageAxes, true);
  layer.PackPanels(LayoutOf(filter, 1), /*meets_all_taps=*/false);
  if (!builder.ok()) return;

  ProductSize size = {shape[0], SlicesOf(shape[3]), layer.input().slices(), 1};
  for (WindowAxis* axis : {&window.y, &window.x}) {
    std::swap(axis->input, axis->output);
    size.rows *= DivideUp(axis->output, axis->stride);
    size.layers *= std::min(axis->stride, axis->output);
  }
  Launch launch = layer.Begin("convolve", ConvolutionVariants(builder.device(), size));
  window.AddTo(launch.Ints({size.rows, size.depth, size.slices, size.depth}))
      .Set(Spec::kTransposed, 1)
      .Flops(2 * operands.input.elements() * filter.Product(0, 3));
  layer.Finish(launch, shape);
}

// Which matrix of `operand` is broadcast to matrix `index` of `result`, or -1 if they do not fit.
int32_t MatrixOf(const Shape& operand, const Shape& result, int64_t index) {
  int64_t matrix = 0;
  for (int axis = result.rank() - 3; axis >= 0; --axis) {
    if (operand[axis] != 1 && operand[axis] != result[axis]) return -1;
    matrix += index % result[axis] % operand[axis] * operand.Product(axis + 1, result.rank() - 2);
    index /= result[axis];
  }
  return static_cast<int32_t>(matrix);
}

}  // namespace

void LowerConv(const graph::Node& node, Builder& builder) {
  if (!RequireConvolution(builder, node.input(0), node.input(1), node.output())) return;
  Convolution conv(node, builder, node.options<TfLiteConvParams>(), 0);
  const int64_t groups = conv.input.channels() / conv.filter[3];
  if (!builder.Require(conv.input.channels() % conv.filter[3] == 0 && conv.filter[0] % groups == 0,
                       "its channels do not divide into groups")) {
    return;
  }
  // No option says how a dynamic-range convolution quantises: its scales and groups decide.
  conv.layer.SetInput(conv.input, kImageAxes, groups > 1 || node.input(1).has_unequal_scales());
  if (groups > 1 && conv.filter[3] == 1) {
    conv.layer.PackTaps({conv.window.taps(), 1}, {conv.filter[0], conv.window.taps()});
    ConvolveDepthwise(builder, conv);
    return;
  }
  if (groups == 1 && SuitsWinograd(builder, node.input(1), conv.window, conv.shape)) {
    ConvolveByWinograd(builder, conv.layer, conv.window, conv.shape);
    return;
  }
  const FilterLayout layout = LayoutOf(conv.filter, groups);
  conv.layer.PackPanels(layout);
  const int64_t layers = groups / layout.merged;
  const Tensor output = {conv.shape};
  if (layers == 1 && conv.IsPointwise()) {
    Multiply(builder, conv.layer, conv.shape, output.rows(), {0, 0});
    return;
  }
  const ProductSize size = {output.rows(), output.slices() / layers, conv.input.slices() / layers,
                            layers};
  Launch launch = conv.layer.Begin("convolve", ConvolutionVariants(builder.device(), size));
  conv.window.AddTo(launch.Ints({size.rows, size.depth, size.slices, conv.input.slices()}))
      .Flops(2 * output.rows() * conv.filter.elements());
  conv.layer.Finish(launch, conv.shape);
}

void LowerDepthwiseConv(const graph::Node& node, Builder& builder) {
  if (!RequireConvolution(builder, node.input(0), node.input(1), node.output())) return;
  Convolution conv(node, builder, node.options<TfLiteDepthwiseConvParams>(), 3);
  // The multiplier in the options is often wrong, so the shapes decide.
  builder.Require(conv.filter[0] == 1 && conv.filter[3] % conv.input.channels() == 0,
                  "its filter does not match its input");
  conv.layer.SetInput(conv.input, kImageAxes, true);
  conv.layer.PackTaps({conv.window.taps(), conv.filter[3]}, {conv.filter[3], 1});
  ConvolveDepthwise(builder, conv);
}

void LowerTransposeConv(const graph::Node& node, Builder& builder) {
  const auto& options = node.options<TfLiteTransposeConvParams>();
  builder.Integers(node.input(0));
  ConvolveTransposed(
      builder, options,
      {node.input(2), node.input(1), node.input(3), node.output(), 0, options.activation});
}

void LowerTransposeConvWithBias(const graph::Node& node, Builder& builder) {
  const auto options = graph::TransposeConvWithBiasOptions(node);
  if (!options.ok()) return builder.Fail(options.status());
  ConvolveTransposed(
      builder, *options,
      {node.input(0), node.input(1), node.input(2), node.output(), 0, kTfLiteActNone});
}

void LowerFullyConnected(const graph::Node& node, Builder& builder) {
  const auto& options = node.options<TfLiteFullyConnectedParams>();
  const graph::Value filter = node.input(1);
  builder.Require(options.weights_format == kTfLiteFullyConnectedWeightsFormatDefault,
                  "its weights are shuffled");
  Layer layer(builder, {node.input(0), filter, node.input(2), node.output(), 0, options.activation,
                        /*may_have_blocks=*/true});
  if (!builder.Require(filter.rank() == 2, "its weights are not a matrix")) return;
  const int64_t units = filter.dim(0);
  const int64_t depth = filter.dim(1);
  const int64_t rows = node.input(0).elements() / depth;
  // As in the CPU kernels, the option counts neither beside blocks nor beside most int4 weights.
  const bool is_plain_int4 =
      filter.type() == kTfLiteInt4 && units >= 4 && depth >= 32 && depth % 2 == 0;
  layer.SetInput(
      builder.Reshape(builder.Input(node.input(0)), {rows, depth}), 0b10,
      filter.blockwise() != nullptr || (options.asymmetric_quantize_inputs && !is_plain_int4));
  layer.PackPanels({{1, 0}, {units, depth}, {1, 0}, {depth, 1}});
  Multiply(builder, layer, {rows, units}, rows, {0, 0});
}

void LowerBatchMatMul(const graph::Node& node, Builder& builder) {
  const auto& options = node.options<TfLiteBatchMatMulParams>();
  const graph::Value filter = node.input(1);
  const Shape shape = node.output().shape();
  const int rank = shape.rank();
  builder.Require(std::min(node.input(0).rank(), filter.rank()) >= 2 &&
                      std::max(node.input(0).rank(), filter.rank()) == rank,
                  "an operand is not a matrix");
  Layer layer(builder, {node.input(0),
                        filter,
                        {},
                        node.output(),
                        filter.rank() - (options.adj_y ? 2 : 1),
                        kTfLiteActNone});
  if (!builder.ok()) return;
  Tensor left = builder.Reshape(builder.Input(node.input(0)), node.input(0).shape().Extended(rank));
  if (options.adj_x) {
    std::vector<int> order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[rank - 2], order[rank - 1]);
    left = Transpose(builder, left, order);
  }
  const Shape right = filter.shape().Extended(rank);
  const int64_t depth = right[rank - (options.adj_y ? 1 : 2)];
  const int64_t columns = right[rank - (options.adj_y ? 2 : 1)];
  const int64_t matrices = right.Product(0, rank - 2);
  const int64_t products = shape.Product(0, rank - 2);
  builder.Require(products <= 1 << 20, "it has over 1048576 matrices");
  if (!builder.Require(left.channels() == depth && left.shape[rank - 2] == shape[rank - 2] &&
                           columns == shape.last(),
                       "its matrices do not fit each other")) {
    return;
  }
  Numbers pairs;
  for (int64_t product = 0; product < products; ++product) {
    for (const Shape& operand : {left.shape, right}) {
      const int32_t matrix = MatrixOf(operand, shape, product);
      builder.Require(matrix >= 0, "its batches do not broadcast");
      pairs.push_back(BitsOf(matrix));
    }
  }
  layer.SetInput(left, 1U << (rank - 1), options.asymmetric_quantize_inputs);
  layer.PackPanels({{matrices, columns * depth},
                    {columns, options.adj_y ? depth : 1},
                    {1, 0},
                    {depth, options.adj_y ? 1 : columns}});
  if (matrices == 1 && left.rows() == products * shape[rank - 2]) {
    Multiply(builder, layer, shape, left.rows(), {0, 0});
  } else {
    Multiply(builder, layer, shape, shape[rank - 2], std::move(pairs));
  }
}

}  // namespace gearbox::gpu
