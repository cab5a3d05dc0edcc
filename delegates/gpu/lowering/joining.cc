// Ops that build a tensor out of pieces: of several tensors, or of one by index.
//
// A concatenation allocates its output and launches one copy for each piece, so the number of
// pieces is not bounded by a kernel's parameters. A gather's indices are data, and a kernel cannot
// fail. So it notes a bad index in the plan's fault record, which the host reads with the outputs.

#include <algorithm>
#include <array>

#include "delegates/gpu/lowering/lowering.h"

namespace gearbox::gpu {
namespace {

// The node's input at `position`, quantised as its output is.
Tensor Piece(const graph::Node& node, Builder& builder, int position) {
  const graph::Value input = node.input(position);
  const graph::Value output = node.output();
  builder.Require(input.type() == output.type(), "its operands differ in type");
  if (!input.is_quantized() || !output.is_quantized() || SameTypeAndQuantization(input, output)) {
    return builder.Input(input);
  }
  builder.RequireType(input, k8Bit);
  const float unit = builder.Scale(output);
  return builder.Compute(builder.Stored(builder.Real(input, unit), output, kTfLiteActNone, unit),
                         input.shape(), builder.StorageOf(output));
}

// Copies `piece` to position `first` along the output's `axis`.
void Place(Builder& builder, const Tensor& piece, const Tensor& output, int axis, int64_t first) {
  const bool joins_channels = axis == output.shape.rank() - 1;
  const int64_t runs = piece.shape.Product(0, axis);
  const int64_t slices = piece.total_slices() / runs;
  const int64_t pitch = output.total_slices() / runs * 4;
  const int64_t offset = first * output.stride(axis);
  int64_t values = joins_channels ? piece.channels() : slices * 4;
  // The last piece of a row writes the row's padding.
  if (joins_channels && first + values == output.channels()) values = pitch - first;
  const int64_t count = runs * SlicesOf(values);
  builder.Run(Launch(KernelFile::kMovement, "place", FlatVariants(builder.device(), count))
                  .Read(piece, "INPUT")
                  .Write(output, "OUTPUT")
                  .Ints({count})
                  .Ints({slices, values, pitch, offset})
                  .Define("WHOLE_SLICES", offset % 4 == 0 && values % 4 == 0 ? 1 : 0));
}

// Indices pick along `depth` axes of the table, from `axis` on. The first `batch_axes` are shared.
struct Lookup {
  graph::Value table;
  graph::Value indices;
  int batch_axes;
  int axis;
  int depth;
};

void Gather(Builder& builder, const Lookup& lookup, graph::Value output) {
  const Shape shape = lookup.table.shape();
  builder.RequireType(lookup.indices, kInt32);
  builder.Require(lookup.table.type() == output.type(), "its table and output differ in type");
  const int64_t batches = shape.Product(0, lookup.batch_axes);
  const int64_t count = lookup.indices.elements() / lookup.depth / batches;
  const Tensor indices =
      builder.Reshape(builder.Input(lookup.indices), {batches * count, lookup.depth});
  // What one index picks must be whole rows, if only of one channel.
  const int end = lookup.axis + lookup.depth;
  const int64_t channels = end == shape.rank() ? 1 : shape.last();
  const int64_t inner_rows = shape.Product(end, shape.rank()) / channels;
  const Tensor table = builder.InputAs(lookup.table, {shape.elements() / channels, channels});
  const int64_t outer = shape.Product(0, lookup.axis);
  const Tensor result = {{outer, count, inner_rows, channels}};
  builder.Fail(result.shape.Check());
  if (!builder.ok()) return;

  std::array<int64_t, 4> limits = {1, 1, 1, 1};
  std::copy_n(shape.begin() + lookup.axis, lookup.depth, limits.begin());
  const int64_t slices = result.total_slices();
  const Launch launch =
      Launch(KernelFile::kMovement, "gather", FlatVariants(builder.device(), slices))
          .Read(table, "INPUT")
          .Read(indices)
          .Write(builder.FaultRecord())
          .Ints({slices})
          .Ints({inner_rows * table.slices(), count, outer / batches, 0})
          .Ints({limits[0], limits[1], limits[2], limits[3]});
  builder.SetOutput(output, builder.Produce(launch, result.shape, table.storage));
}

}  // namespace

// Serves PACK too.
void LowerConcatenation(const graph::Node& node, Builder& builder) {
  const bool packs = node.code() == kTfLiteBuiltinPack;
  const Shape shape = node.output().shape();
  builder.Require(packs || node.options<TfLiteConcatenationParams>().activation == kTfLiteActNone,
                  "it has a fused activation");
  const int axis = builder.Axis(packs ? node.options<TfLitePackParams>().axis
                                      : node.options<TfLiteConcatenationParams>().axis,
                                shape.rank());
  const Tensor output = builder.Allocate(shape, builder.StorageOf(node.output()));
  int64_t first = 0;
  for (int position = 0; position < node.input_count() && builder.ok(); ++position) {
    if (!packs && node.input(position).elements() == 0) continue;
    Shape part = shape;
    part[axis] = packs ? 1 : node.input(position).shape()[axis];
    const Tensor piece = builder.Reshape(Piece(node, builder, position), part);
    if (builder.ok()) Place(builder, piece, output, axis, first);
    first += part[axis];
  }
  builder.Require(first == shape[axis], "its inputs do not add up to its output");
  builder.SetOutput(node.output(), output);
}

// Serves EMBEDDING_LOOKUP too.
void LowerGather(const graph::Node& node, Builder& builder) {
  const bool has_axis = node.code() == kTfLiteBuiltinGather;
  const TfLiteGatherParams options =
      has_axis ? node.options<TfLiteGatherParams>() : TfLiteGatherParams{};
  const graph::Value table = node.input(has_axis ? 0 : 1);
  const graph::Value indices = node.input(has_axis ? 1 : 0);
  const int axis = builder.Axis(options.axis, table.rank());
  const int batch_axes = options.batch_dims + (options.batch_dims < 0 ? indices.rank() : 0);
  if (builder.Require(batch_axes >= 0 && batch_axes <= axis, "its batch axes are out of range")) {
    Gather(builder, {table, indices, batch_axes, axis, 1}, node.output());
  }
}

void LowerGatherNd(const graph::Node& node, Builder& builder) {
  const auto depth = static_cast<int>(node.input(1).shape().last());
  if (builder.Require(depth >= 1 && depth <= std::min(4, node.input(0).rank()),
                      "its indices do not have 1 to 4 coordinates")) {
    Gather(builder, {node.input(0), node.input(1), 0, 0, depth}, node.output());
  }
}

}  // namespace gearbox::gpu
