// The norms and the attention that the graph rewrites find, each as one launch.

#include <algorithm>

#include "delegates/gpu/lowering/lowering.h"

namespace gearbox::gpu {
namespace {

// With more queries for each key, tiled products are faster, since they share their loads.
constexpr int64_t kMostQueries = 16;

// As attention.cl numbers them.
enum class Mask { kNone, kAdded, kFillsWhereFalse, kFillsWhereTrue };

void LowerNorm(const graph::Node& node, Builder& builder) {
  const auto& options = node.options<graph::LayerNormOptions>();
  builder.BeginOp(options.subtracts_mean ? "LAYER_NORM" : "RMS_NORM");
  const Tensor input = builder.Input(node.input(0));
  Term result = builder.Produce(
      Launch("normalize_rows", ReductionVariants(builder.device(), input.rows(), input.slices(), 0))
          .ReadInput(input)
          .Float(options.epsilon)
          .Ints({input.rows()})
          .Set(Spec::kMode, options.subtracts_mean ? 1 : 0)
          .Flops(6 * input.shape.elements()),
      input.shape, Storage::kFloat);
  for (const int position : {1, 2}) {
    if (!node.input(position).present()) continue;
    const Tensor vector =
        builder.Reshape(builder.Input(node.input(position), Storage::kFloat), {input.channels()});
    result = Term(position == 1 ? "multiply" : "add", {result, vector});
  }
  builder.SetOutput(node.output(),
                    builder.Compute(result, input.shape, builder.StorageOf(node.output())));
}

bool LiesInSlices(const graph::AttentionStrides& strides) {
  return strides.depth == 1 &&
         (strides.batch | strides.head | strides.member | strides.token | strides.offset) % 4 == 0;
}

// Strides count the model's values, so the tensor must have no padding among them.
Tensor Dense(Builder& builder, graph::Value value) {
  const Tensor tensor = builder.Input(value);
  return tensor.is_padded() ? builder.Reshape(tensor, {value.elements()}) : tensor;
}

void AddStrides(Launch& launch, const graph::AttentionStrides& strides) {
  launch.Ints({strides.batch, strides.head, strides.member, strides.token});
}

bool LowerAttention(const graph::Node& node, Builder& builder) {
  const auto& sizes = node.options<graph::AttentionOptions>();
  const int64_t count = sizes.batch * sizes.heads * sizes.group * sizes.queries;
  std::vector<Variant> variants =
      AttentionVariants(builder.device(), count, sizes.keys, sizes.value_depth / 4);
  const Shape shape = node.output().shape();
  if (sizes.queries > kMostQueries || variants.empty() || sizes.depth % 4 != 0 ||
      sizes.value_depth % 4 != 0 || !LiesInSlices(sizes.output) || shape.last() % 4 != 0 ||
      (node.input(3).present() && node.input(3).rank() > 4)) {
    return false;
  }
  builder.BeginOp("ATTENTION");
  Launch launch("attend", std::move(variants));
  for (const int position : {0, 1, 2}) launch.ReadInput(Dense(builder, node.input(position)));

  const graph::Value given = node.input(3);
  Mask kind = Mask::kNone;
  Tensor mask;
  if (!given.present()) {
    mask = builder.Table({0}, Storage::kFloat);
  } else if (given.type() == kTfLiteBool) {
    kind = sizes.masks_when ? Mask::kFillsWhereTrue : Mask::kFillsWhereFalse;
    mask = builder.Input(given);
  } else {
    kind = Mask::kAdded;
    mask = builder.Input(given, Storage::kFloat);
  }
  mask.shape = mask.shape.Extended(4);
  const auto stride = [&mask](int axis) {
    return mask.shape[axis] == 1 ? 0 : mask.stride(axis) / 4;
  };

  launch.ReadWeights(mask)
      .Ints({sizes.heads, sizes.group, sizes.queries, sizes.keys})
      .Ints({sizes.depth / 4, sizes.value_depth / 4});
  bool has_whole_slices = true;
  for (const graph::AttentionStrides& strides : {sizes.q, sizes.k, sizes.v}) {
    AddStrides(launch, strides);
    launch.Ints({strides.depth, strides.offset});
    has_whole_slices &= LiesInSlices(strides);
  }
  launch.Ints({stride(0), stride(1) * sizes.group, stride(1), stride(2)}).Ints({mask.channels()});
  AddStrides(launch, sizes.output);
  launch.Float(sizes.scale)
      .Float(sizes.cap)
      .Float(sizes.fill)
      .Set(Spec::kMode, static_cast<int>(kind))
      .Set(Spec::kWholeSlices, has_whole_slices ? 1 : 0)
      .Flops(2 * count * sizes.keys * (sizes.depth + sizes.value_depth));
  builder.SetOutput(node.output(),
                    builder.Produce(launch, shape, builder.StorageOf(node.output())));
  return true;
}

}  // namespace

bool LowerFused(const graph::Node& node, Builder& builder) {
  if (node.fusion() == graph::Fusion::kAttention) return LowerAttention(node, builder);
  if (node.fusion() != graph::Fusion::kLayerNorm) return false;
  LowerNorm(node, builder);
  return true;
}

}  // namespace gearbox::gpu
