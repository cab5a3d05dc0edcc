// The ops without weights whose results each combine several inputs.

#include <set>

#include "delegates/xnnpack/lowering.h"
#include "delegates/xnnpack/steps.h"

namespace gearbox::xnnpack {

void LowerPool(const graph::Node& node, SubgraphBuilder& builder) {
  const auto& pool = node.options<TfLitePoolParams>();
  const bool is_l2 = node.code() == kTfLiteBuiltinL2Pool2d;
  const Operand input = builder.Tensor(node.input(0));
  const Operand output = builder.Tensor(node.output(), {node.input(0).type()});
  builder.Require(SameQuantization(input, output) || node.code() == kTfLiteBuiltinAveragePool2d,
                  "its input and output are quantised differently");
  const Bounds bounds = ActivationBounds(builder, pool.activation);
  CheckWindow(builder, input, output, pool.filter_height, pool.filter_width);
  const Padding pad =
      PadWindow(builder, pool.padding, input, output, {pool.filter_height, pool.stride_height},
                {pool.filter_width, pool.stride_width});
  const auto average = [&](const Operand& from, const Operand& to, Bounds clamp) {
    builder.Define(xnn_define_average_pooling_2d, pad.top, pad.right, pad.bottom, pad.left,
                   pool.filter_height, pool.filter_width, pool.stride_height, pool.stride_width,
                   clamp.min, clamp.max, from.id, to.id, pad.flags);
    return to;
  };

  if (pool.filter_height == 1 && pool.filter_width == 1) {
    builder.Require(pool.stride_height == 1 && pool.stride_width == 1 && !is_l2,
                    "it subsamples with a window of one tap");
    Clamp(builder, bounds, input, output);
  } else if (node.code() == kTfLiteBuiltinMaxPool2d) {
    builder.Require(
        pool.stride_height <= pool.filter_height && pool.stride_width <= pool.filter_width,
        "its stride is longer than its window");
    builder.Define(xnn_define_max_pooling_2d, pad.top, pad.right, pad.bottom, pad.left,
                   pool.filter_height, pool.filter_width, pool.stride_height, pool.stride_width, 1,
                   1, bounds.min, bounds.max, input.id, output.id, pad.flags);
  } else if (is_l2) {
    const Operand squares = Unary(builder, xnn_unary_square, input, builder.Temporary(input));
    const Operand mean = average(squares, builder.Temporary(output), {});
    Clamp(builder, bounds, Unary(builder, xnn_unary_square_root, mean, builder.Temporary(output)),
          output);
  } else {
    ComputeInFloat(builder, output, [&](const Operand& result) {
      average(AsFloat(builder, input), result, bounds);
    });
  }
}

void LowerReduce(const graph::Node& node, SubgraphBuilder& builder) {
  if (!builder.Require(node.has_options(), "it has no options")) return;
  const Operand input = builder.Tensor(node.input(0));
  const Operand output = builder.Tensor(node.output(), {node.input(0).type()});
  std::set<size_t> distinct;
  for (const int64_t axis : builder.Integers(node.input(1))) {
    distinct.insert(ResolveAxis(builder, axis, input.shape.rank()));
  }
  builder.Require(!distinct.empty(), "it reduces no axis");
  const std::vector<size_t> axes(distinct.begin(), distinct.end());
  builder.Pin(axes);
  // XNNPACK does not grow a reduction's working memory when it is reshaped.
  if (input.is_quantized()) builder.Pin(Dims(output.shape));
  const bool keeps_dims = node.options<TfLiteReducerParams>().keep_dims;
  builder.Define(xnn_define_static_reduce,
                 node.code() == kTfLiteBuiltinMean ? xnn_reduce_mean : xnn_reduce_sum, axes.size(),
                 axes.data(), input.id, output.id, keeps_dims ? XNN_FLAG_KEEP_DIMS : 0);
}

void LowerSoftmax(const graph::Node& node, SubgraphBuilder& builder) {
  Operand logits = AsFloat(builder, builder.Tensor(node.input(0)));
  const Operand output = builder.Tensor(node.output(), {node.input(0).type()});
  builder.Require(logits.shape.rank() > 0, "its input is a scalar");
  if (const float beta = node.options<TfLiteSoftmaxParams>().beta; beta != 1) {
    logits = Binary(builder, xnn_binary_multiply, logits, builder.Scalar(beta),
                    builder.Temporary(logits));
  }
  ComputeInFloat(builder, output, [&](const Operand& result) {
    builder.Define(xnn_define_softmax, logits.id, result.id, 0);
  });
}

void LowerResizeBilinear(const graph::Node& node, SubgraphBuilder& builder) {
  const auto& options = node.options<TfLiteResizeBilinearParams>();
  const Operand input = builder.Tensor(node.input(0));
  const Operand output = builder.Tensor(node.output(), {node.input(0).type()});
  builder.Require(SameQuantization(input, output),
                  "its input and output are quantised differently");
  CheckWindow(builder, input, output, 2, 2);
  const size_t height = output.shape[1];
  const size_t width = output.shape[2];
  builder.Pin({height, width});
  uint32_t flags = options.half_pixel_centers ? 0 : XNN_FLAG_TENSORFLOW_LEGACY_MODE;
  if (options.align_corners) flags = XNN_FLAG_ALIGN_CORNERS;
  builder.Define(xnn_define_static_resize_bilinear_2d, height, width, input.id, output.id, flags);
}

}  // namespace gearbox::xnnpack
