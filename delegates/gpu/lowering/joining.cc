// Ops that build a tensor out of pieces: of several tensors, or of one by index.
//
// A concatenation joins four pieces in a launch, and more as a tree, so their number is not bounded
// by a kernel's parameters. A gather's indices are data, and a kernel cannot fail. So it notes a
// bad index in the plan's fault record, which the host reads with the outputs.

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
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

// Up to four pieces, whose shapes differ only along `axis`.
Tensor Join(Builder& builder, absl::Span<const Tensor> pieces, int axis) {
  if (pieces.size() == 1) return pieces.front();
  Tensor output = pieces.front();
  output.shape[axis] = 0;
  std::array<int64_t, 4> sizes = {};
  bool has_whole_slices = true;
  for (size_t index = 0; index < pieces.size(); ++index) {
    output.shape[axis] += pieces[index].shape[axis];
    sizes[index] = pieces[index].shape[axis] * pieces[index].stride(axis);
    has_whole_slices &= sizes[index] % 4 == 0 || index + 1 == pieces.size();
  }
  const int64_t count = output.total_slices();
  Launch launch("join", FlatVariants(builder.device(), count));
  for (size_t index = 0; index < sizes.size(); ++index) {
    launch.ReadInput(pieces[index < pieces.size() ? index : 0]);
  }
  launch.Ints({count})
      .Ints({sizes[0], sizes[1], sizes[2], sizes[3]})
      .Set(Spec::kWholeSlices, has_whole_slices ? 1 : 0);
  return builder.Produce(launch, output.shape, output.storage);
}

// Indices pick along `depth` axes of the table, from `axis` on. The first `batch_axes` are shared.
struct Lookup {
  graph::Value table;
  graph::Value indices;
  int batch_axes;
  int axis;
  int depth;
};

// What one index picks must be whole rows, if only of one channel.
Shape RowsOf(const Lookup& lookup) {
  const Shape shape = lookup.table.shape();
  const int64_t channels = lookup.axis + lookup.depth == shape.rank() ? 1 : shape.last();
  return {shape.elements() / channels, channels};
}

// `table` stands for the lookup's, with the same number of rows for each index. The result is rows.
Tensor Gather(Builder& builder, const Lookup& lookup, const Tensor& table) {
  const Shape shape = lookup.table.shape();
  builder.RequireType(lookup.indices, kInt32);
  const int64_t batches = shape.Product(0, lookup.batch_axes);
  const int64_t count = lookup.indices.elements() / lookup.depth / batches;
  const Tensor indices = builder.InputAs(lookup.indices, {batches * count, lookup.depth});
  const int64_t inner_rows = table.rows() / shape.Product(0, lookup.axis + lookup.depth);
  const int64_t outer = shape.Product(0, lookup.axis);
  const Tensor result = {{outer, count, inner_rows, table.channels()}};
  builder.Fail(result.shape.Check());
  if (!builder.ok()) return table;

  std::array<int64_t, 4> limits = {1, 1, 1, 1};
  std::copy_n(shape.begin() + lookup.axis, lookup.depth, limits.begin());
  const int64_t slices = result.total_slices();
  const Launch launch = Launch("gather", FlatVariants(builder.device(), slices))
                            .ReadInput(table)
                            .Read(indices)
                            .Write(builder.FaultRecord())
                            .Ints({slices})
                            .Ints({inner_rows * table.slices(), count, outer / batches, 0})
                            .Ints({limits[0], limits[1], limits[2], limits[3]});
  return builder.Produce(launch, result.shape,
                         table.storage == Storage::kInt4 ? Storage::kInt8 : table.storage);
}

void GatherOutput(Builder& builder, const Lookup& lookup, graph::Value output) {
  builder.Require(lookup.table.type() == output.type(), "its table and output differ in type");
  builder.SetOutput(output, Gather(builder, lookup, builder.InputAs(lookup.table, RowsOf(lookup))));
}

// The table stays quantised on the device. It is cut into runs that have one scale each, and the
// same ids pick both.
void LookUpQuantized(Builder& builder, const Lookup& lookup, graph::Value output) {
  const graph::Value table = lookup.table;
  const TensorView block_scales = BlockScalesOf(table);
  const int64_t entries = table.shape()[0];
  bool is_plain =
      table.is_quantized() &&
      (!table.is_per_channel() ||
       (table.quantized_axis() == 0 && static_cast<int64_t>(table.scales().size()) == entries));
  for (size_t row = 0; is_plain && row < table.scales().size(); ++row) {
    is_plain = table.zero_point(static_cast<int64_t>(row)) == table.zero_point();
  }
  if (!builder.RequireType(table, {kTfLiteInt8, kTfLiteInt4}) ||
      !builder.Require(table.is_constant() && (is_plain || block_scales.present()),
                       "its table is not a constant that is quantised by row or in blocks")) {
    return;
  }
  const int64_t runs = is_plain ? entries : block_scales.elements();
  const int64_t length = table.elements() / runs;
  const Tensor scales = builder.Constant({runs, 1}, Storage::kFloat,
                                         absl::StrCat("row scales ", table.identity()), [=] {
                                           if (!is_plain)
                                             return PadRows(ReadScales(block_scales), 1);
                                           Numbers by_row(runs);
                                           for (int64_t row = 0; row < runs; ++row)
                                             by_row[row] = table.scale(row);
                                           return PadRows(std::move(by_row), 1);
                                         });
  const Tensor steps = builder.Constant(
      {runs, length}, table.type() == kTfLiteInt4 ? Storage::kInt4 : Storage::kInt8,
      absl::StrCat("runs ", table.identity()), [=] { return PadRows(ReadNumbers(table), length); });
  // The scales come first, so that the product joins the larger gather.
  const Tensor scale = Gather(builder, lookup, scales);
  const Tensor picked = Gather(builder, lookup, steps);
  const Term real("dequantize", {picked, static_cast<float>(table.zero_point()), scale});
  builder.SetOutput(output, builder.Compute(real, picked.shape, builder.StorageOf(output)));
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
  std::vector<Tensor> pieces;
  int64_t length = 0;
  for (int position = 0; position < node.input_count() && builder.ok(); ++position) {
    const graph::Value input = node.input(position);
    if (!packs && input.elements() == 0) continue;
    Shape part = shape;
    part[axis] = packs ? 1 : input.shape()[axis];
    pieces.push_back(builder.Reshape(Piece(node, builder, position), part));
    length += part[axis];
  }
  if (!builder.Require(length == shape[axis], "its inputs do not add up to its output")) return;
  while (pieces.size() > 1) {
    std::vector<Tensor> joined;
    for (size_t first = 0; first < pieces.size(); first += 4) {
      joined.push_back(Join(builder, absl::MakeSpan(pieces).subspan(first, 4), axis));
    }
    pieces = std::move(joined);
  }
  builder.SetOutput(node.output(), pieces.front());
}

void LowerUpdateSlice(const graph::Node& node, Builder& builder) {
  const Tensor whole = builder.Input(node.input(0));
  const Tensor piece = builder.Input(node.input(1));
  const int rank = whole.shape.rank();
  builder.RequireType(node.input(2), kInt32);
  builder.Require(node.input(0).type() == node.input(1).type(), "its operands differ in type");
  if (!builder.Require(rank > 0 && piece.shape.rank() == rank && node.input(2).elements() == rank,
                       "its operands differ in rank, or are scalars")) {
    return;
  }
  Numbers extents;
  for (int axis = 0; axis < rank; ++axis) {
    builder.Require(piece.shape[axis] <= whole.shape[axis],
                    "its update is larger than its operand");
    extents.push_back(BitsOf(static_cast<int32_t>(whole.shape[axis])));
    extents.push_back(BitsOf(static_cast<int32_t>(piece.shape[axis])));
  }
  const Tensor starts = builder.InputAs(node.input(2), {rank});
  const int64_t count = whole.total_slices();
  const Launch launch = Launch("update", FlatVariants(builder.device(), count))
                            .ReadInput(whole)
                            .Read(piece)
                            .Read(starts)
                            .Read(builder.Table(std::move(extents), Storage::kInt32))
                            .Ints({count})
                            .Ints({rank})
                            .Set(Spec::kWholeSlices, piece.channels() == whole.channels() ? 1 : 0);
  builder.SetOutput(node.output(), builder.Produce(launch, whole.shape, whole.storage));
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
  if (!builder.Require(batch_axes >= 0 && batch_axes <= axis, "its batch axes are out of range")) {
    return;
  }
  const bool dequantizes =
      !has_axis && kFloats.contains(node.output().type()) && !kFloats.contains(table.type());
  (dequantizes ? LookUpQuantized : GatherOutput)(builder, {table, indices, batch_axes, axis, 1},
                                                 node.output());
}

void LowerGatherNd(const graph::Node& node, Builder& builder) {
  const auto depth = static_cast<int>(node.input(1).shape().last());
  if (builder.Require(depth >= 1 && depth <= std::min(4, node.input(0).rank()),
                      "its indices do not have 1 to 4 coordinates")) {
    GatherOutput(builder, {node.input(0), node.input(1), 0, 0, depth}, node.output());
  }
}

}  // namespace gearbox::gpu
