#include "delegates/graph/options.h"
#include "delegates/xnnpack/lowering.h"
#include "delegates/xnnpack/steps.h"
#include "delegates/xnnpack/weights.h"
#include "runtime/c/views/window.h"

namespace gearbox::xnnpack {
namespace {

// Dynamic-range convolutions quantise each image as a whole.
constexpr int kImageDims = 3;

// What every convolution has. The filter is [channels or 1, height, width, channels].
struct Convolution {
  Convolution(SubgraphBuilder& builder, graph::Value from, graph::Value weights, graph::Value to)
      : input(builder.Tensor(from)),
        output(builder.Tensor(to, {from.type()})),
        filter(weights.shape()) {
    CheckWindow(builder, input, output, filter[1], filter[2]);
    builder.Require(filter.rank() == 4 && filter.elements() > 0, "its filter is empty or not 4-D");
  }

  template <typename Params>
  Padding Pad(SubgraphBuilder& builder, const graph::Node& node, const Params& options) const {
    if (!node.extra_padding().empty()) {
      const auto window = graph::ConvolutionWindow(node);
      builder.Fail(window.status());
      if (!window.ok()) return {};
      const auto& [rows, columns] = *window;
      builder.Pin(Dims({rows.pad_before, rows.pad_after, columns.pad_before, columns.pad_after}));
      return {static_cast<uint32_t>(rows.pad_before), static_cast<uint32_t>(columns.pad_after),
              static_cast<uint32_t>(rows.pad_after), static_cast<uint32_t>(columns.pad_before)};
    }
    return PadWindow(builder, options.padding, input, output,
                     {filter[1], options.stride_height, options.dilation_height_factor},
                     {filter[2], options.stride_width, options.dilation_width_factor});
  }

  Operand input;
  Operand output;
  Shape filter;
};

// How far the output reaches past the last input pixel's window.
size_t Overhang(const WindowAxis& axis) {
  return axis.input + axis.pad_before + axis.pad_after -
         (int64_t{axis.output - 1} * axis.stride + axis.filter);
}

void DefineTransposed(SubgraphBuilder& builder, const TfLiteTransposeConvParams& options,
                      graph::Value input, const Weighted& weighted, graph::Value output) {
  const Convolution conv(builder, input, weighted.filter, output);
  if (!builder.Require(
          conv.filter[3] == conv.input.shape[3] && conv.filter[0] == conv.output.shape[3],
          "it has groups, or its filter does not match its input")) {
    return;
  }
  const auto rows = SlideTransposedWindow(options.padding, input.dim(1), output.dim(1),
                                          weighted.filter.dim(1), options.stride_height);
  const auto columns = SlideTransposedWindow(options.padding, input.dim(2), output.dim(2),
                                             weighted.filter.dim(2), options.stride_width);
  builder.Fail(rows.status());
  builder.Fail(columns.status());
  if (!builder.ok()) return;
  // XNNPACK plans work and memory for each combination of strides.
  builder.Require(rows->stride <= rows->input && columns->stride <= columns->input,
                  "its stride is longer than its output");
  // Its plan for the pixels of an image does not survive a change of batch either.
  builder.Pin(Dims(conv.input.shape));
  builder.Pin(Dims(conv.output.shape));
  const Bounds bounds = ActivationBounds(builder, options.activation);
  const WeightedIds ids = DefineWeights(builder, weighted, conv.input, conv.output);
  builder.Define(xnn_define_deconvolution_2d, rows->pad_before, columns->pad_after, rows->pad_after,
                 columns->pad_before, Overhang(*rows), Overhang(*columns), rows->filter,
                 columns->filter, rows->stride, columns->stride, 1, 1, 1, conv.filter[3],
                 conv.filter[0], bounds.min, bounds.max, ids.input, ids.filter, ids.bias,
                 conv.output.id, 0);
}

// XNNPACK computes windows in 32 bits, and lays out the padding of some in memory.
template <typename Params>
void RequireModestSteps(SubgraphBuilder& builder, const Params& options) {
  constexpr int kMost = 1 << 12;
  for (const int step : {options.stride_height, options.stride_width,
                         options.dilation_height_factor, options.dilation_width_factor}) {
    builder.Require(step >= 1 && step <= kMost, "a stride or dilation is outside 1 to 4096");
  }
}

}  // namespace

void LowerConv(const graph::Node& node, SubgraphBuilder& builder) {
  const auto& options = node.options<TfLiteConvParams>();
  const Convolution conv(builder, node.input(0), node.input(1), node.output());
  RequireModestSteps(builder, options);
  if (!builder.ok()) return;
  const size_t groups = conv.input.shape[3] / conv.filter[3];
  if (!builder.Require(conv.input.shape[3] % conv.filter[3] == 0 && conv.filter[0] % groups == 0,
                       "its channels do not divide into groups")) {
    return;
  }
  // With one scale the op quantises its input symmetrically, which gives visibly other results.
  builder.RequireKernel(conv.input.is_quantized() || node.input(1).type() == kTfLiteFloat32 ||
                            node.input(1).has_unequal_scales(),
                        "its dynamic-range weights have one scale for all channels");
  const Bounds bounds = ActivationBounds(builder, options.activation);
  // Later releases would make a fully connected layer of a pointwise one, and then quantise each
  // pixel apart. A stride keeps them from it, and changes nothing in an image of one row.
  Weighted weighted = {node.input(1), node.input(2), 0, kImageDims};
  weighted.groups = static_cast<int64_t>(groups);
  weighted.joins_rows = !conv.input.is_quantized() && node.input(1).type() != kTfLiteFloat32 &&
                        conv.filter[1] * conv.filter[2] == 1 && node.extra_padding().empty() &&
                        options.stride_height == 1 && options.stride_width == 1;
  const WeightedIds ids = DefineWeights(builder, weighted, conv.input, conv.output);
  const Padding pad = conv.Pad(builder, node, options);
  const Operand result =
      weighted.joins_rows ? builder.Temporary(InOneRow(conv.output)) : conv.output;
  builder.Define(xnn_define_convolution_2d, pad.top, pad.right, pad.bottom, pad.left,
                 conv.filter[1], conv.filter[2], weighted.joins_rows ? 2 : options.stride_height,
                 options.stride_width, options.dilation_height_factor,
                 options.dilation_width_factor, groups, conv.filter[3], conv.filter[0] / groups,
                 bounds.min, bounds.max, ids.input, ids.filter, ids.bias, result.id, pad.flags);
  if (weighted.joins_rows) Reshape(builder, result, conv.output);
}

void LowerDepthwiseConv(const graph::Node& node, SubgraphBuilder& builder) {
  const auto& options = node.options<TfLiteDepthwiseConvParams>();
  const Convolution conv(builder, node.input(0), node.input(1), node.output());
  RequireModestSteps(builder, options);
  const size_t channels = conv.input.shape[3];
  // The multiplier in the options is often wrong, so the shapes decide.
  if (!builder.ok() || !builder.Require(conv.filter[0] == 1 && conv.filter[3] % channels == 0,
                                        "its filter does not match its input")) {
    return;
  }
  const Bounds bounds = ActivationBounds(builder, options.activation);
  const WeightedIds ids =
      DefineWeights(builder, {node.input(1), node.input(2), 3}, conv.input, conv.output);
  const Padding pad = conv.Pad(builder, node, options);
  builder.Define(xnn_define_depthwise_convolution_2d, pad.top, pad.right, pad.bottom, pad.left,
                 conv.filter[1], conv.filter[2], options.stride_height, options.stride_width,
                 options.dilation_height_factor, options.dilation_width_factor,
                 conv.filter[3] / channels, channels, bounds.min, bounds.max, ids.input, ids.filter,
                 ids.bias, conv.output.id, pad.flags);
}

void LowerTransposeConv(const graph::Node& node, SubgraphBuilder& builder) {
  DefineTransposed(builder, node.options<TfLiteTransposeConvParams>(), node.input(2),
                   {node.input(1), node.input(3), 0, kImageDims}, node.output());
}

void LowerTransposeConvWithBias(const graph::Node& node, SubgraphBuilder& builder) {
  const auto options = graph::TransposeConvWithBiasOptions(node);
  if (!options.ok()) return builder.Fail(options.status());
  DefineTransposed(builder, *options, node.input(0), {node.input(1), node.input(2), 0},
                   node.output());
}

}  // namespace gearbox::xnnpack
