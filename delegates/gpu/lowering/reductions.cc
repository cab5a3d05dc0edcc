// Reductions, and the ops that normalise rows.
//
// Reducing rows combines whole slices lane by lane, but reducing channels must also combine the
// lanes and skip the padding, so there are two kernels. Any set of axes is a series of those, with
// float32 between them. ARG_MAX, ARG_MIN and L2_NORMALIZATION are built from reductions and
// elementwise terms, and need no kernels of their own.

#include <numeric>
#include <utility>

#include "delegates/gpu/lowering/lowering.h"

namespace gearbox::gpu {
namespace {

Tensor ReduceChannels(Builder& builder, const Tensor& input, Reduction reduction,
                      float zero_point) {
  Shape shape = input.shape;
  shape[shape.rank() - 1] = 1;
  return builder.Produce(Launch("reduce_channels", ReductionVariants(builder.device(), input.rows(),
                                                                     input.slices(), 0))
                             .ReadInput(input)
                             .Float(zero_point)
                             .Ints({input.rows(), input.channels()})
                             .Set(Spec::kMode, static_cast<int>(reduction))
                             .Flops(input.shape.elements()),
                         shape, Storage::kFloat);
}

// Over the axes from `begin` to before `end`, which do not include the channels.
Tensor ReduceRows(Builder& builder, const Tensor& input, int begin, int end, Reduction reduction,
                  float zero_point) {
  Shape shape = input.shape;
  for (int axis = begin; axis < end; ++axis) shape[axis] = 1;
  const int64_t length = input.shape.Product(begin, end);
  const int64_t count = input.total_slices() / length;
  return builder.Produce(
      Launch("reduce_rows", ReductionVariants(builder.device(), count, length, 1))
          .ReadInput(input)
          .Float(zero_point)
          .Ints({count, length, input.stride(end - 1) / 4, 0})
          .Set(Spec::kMode, static_cast<int>(reduction))
          .Flops(input.shape.elements()),
      shape, Storage::kFloat);
}

Reduction ReductionOf(int code) {
  switch (code) {
    case kTfLiteBuiltinReduceProd:
      return Reduction::kProduct;
    case kTfLiteBuiltinArgMax:
    case kTfLiteBuiltinReduceAny:
    case kTfLiteBuiltinReduceMax:
      return Reduction::kLargest;
    case kTfLiteBuiltinArgMin:
    case kTfLiteBuiltinReduceAll:
    case kTfLiteBuiltinReduceMin:
      return Reduction::kSmallest;
    default:
      return Reduction::kTotal;
  }
}

bool RequireRows(const graph::Node& node, Builder& builder) {
  return builder.Require(node.input(0).rank() > 0 && node.input(0).type() == node.output().type(),
                         "it has a scalar input, or an output of another type");
}

}  // namespace

Tensor Reduce(Builder& builder, const Tensor& input, uint32_t axes, Reduction reduction,
              float zero_point) {
  const auto is_reduced = [axes](int axis) { return ((axes >> axis) & 1U) != 0; };
  const int last = input.shape.rank() - 1;
  Tensor result = input;
  // One pass for each run of neighbouring axes.
  for (int begin = 0; begin < last; ++begin) {
    int end = begin;
    while (end < last && is_reduced(end)) ++end;
    if (builder.ok() && input.shape.Product(begin, end) > 1) {
      result = ReduceRows(builder, result, begin, end, reduction, std::exchange(zero_point, 0));
    }
    begin = end;
  }
  if (builder.ok() && input.channels() > 1 && is_reduced(last)) {
    return ReduceChannels(builder, result, reduction, zero_point);
  }
  if (result.buffer != input.buffer) return result;
  return builder.Compute({"subtract", {input, zero_point}}, input.shape, Storage::kFloat);
}

void LowerReduce(const graph::Node& node, Builder& builder) {
  const graph::Value input = node.input(0);
  const graph::Value output = node.output();
  if (!RequireRows(node, builder)) return;
  uint32_t axes = 0;
  for (const int64_t axis : builder.Integers(node.input(1))) {
    axes |= 1U << builder.Axis(axis, input.rank());
  }
  const Tensor totals =
      Reduce(builder, builder.Input(input), axes, ReductionOf(node.code()), ZeroPointOf(input));
  Term result = totals;
  if (node.code() == kTfLiteBuiltinMean) {
    const int64_t terms = input.elements() / totals.shape.elements();
    result = Term("divide", {result, static_cast<float>(terms)});
  }
  if (Is8Bit(input)) {
    const float unit = builder.Scale(output);
    result = builder.Stored({"multiply", {result, builder.Scale(input) / unit}}, output,
                            kTfLiteActNone, unit);
  }
  builder.SetOutput(output, builder.Compute(result, totals.shape, builder.StorageOf(output)));
}

// The smallest position whose value does not fall short of the extreme.
void LowerArgExtreme(const graph::Node& node, Builder& builder) {
  const Tensor input = builder.Input(node.input(0));
  const int axis = builder.Axis(node.input(1), input.shape.rank());
  const int64_t length = input.shape[axis];
  builder.RequireType(node.output(), kInt32);
  if (!builder.Require(length <= 1 << 22, "its axis has over 4194304 positions")) return;

  Numbers counted(length);
  std::iota(counted.begin(), counted.end(), 0.0F);
  Shape along = Shape().Extended(input.shape.rank());
  along[axis] = length;
  const Tensor positions =
      builder.Reshape(builder.Table(std::move(counted), Storage::kFloat), along);
  const Tensor extreme = Reduce(builder, input, 1U << axis, ReductionOf(node.code()));
  const Term reaches("reaches", {input, extreme});
  const Tensor candidates =
      builder.Compute({"select", {reaches, positions, static_cast<float>(length - 1)}}, input.shape,
                      Storage::kFloat);
  const Tensor first = Reduce(builder, candidates, 1U << axis, Reduction::kSmallest);
  builder.SetOutput(node.output(),
                    builder.Compute({"to_int", {first}}, first.shape, Storage::kInt32));
}

// Serves LOG_SOFTMAX too.
void LowerSoftmax(const graph::Node& node, Builder& builder) {
  if (!RequireRows(node, builder)) return;
  const Tensor input = builder.Input(node.input(0));
  const bool is_logarithm = node.code() == kTfLiteBuiltinLogSoftmax;
  float beta = is_logarithm ? 1 : node.options<TfLiteSoftmaxParams>().beta;
  if (Is8Bit(node.input(0))) beta *= builder.Scale(node.input(0));
  const Tensor result = builder.Produce(
      Launch("softmax", ReductionVariants(builder.device(), input.rows(), input.slices(), 0))
          .ReadInput(input)
          .Float(beta)
          .Ints({input.rows()})
          .Set(Spec::kMode, is_logarithm ? 1 : 0)
          .Flops(5 * input.shape.elements()),
      input.shape, Storage::kFloat);
  builder.ComputeOutput(node.output(), builder.Stored(result, node.output()));
}

void LowerL2Normalization(const graph::Node& node, Builder& builder) {
  constexpr float kSmallestNorm = 1e-6F;
  builder.Require(node.options<TfLiteL2NormParams>().activation == kTfLiteActNone,
                  "it has a fused activation");
  if (!RequireRows(node, builder)) return;
  const Shape shape = node.input(0).shape();
  const Term real = builder.Real(node.input(0));
  const Tensor squares = builder.Compute({"square", {real}}, shape, Storage::kFloat);
  const Tensor sums = Reduce(builder, squares, 1U << (shape.rank() - 1), Reduction::kTotal);
  const Tensor norms =
      builder.Compute({"maximum", {kSmallestNorm, {"sqrt", {sums}}}}, sums.shape, Storage::kFloat);
  builder.ComputeOutput(node.output(), builder.Stored({"divide", {real, norms}}, node.output()));
}

}  // namespace gearbox::gpu
