// The ops that move values without changing them.

#include <algorithm>

#include "base/half.h"
#include "delegates/graph/slices.h"
#include "delegates/xnnpack/lowering.h"
#include "delegates/xnnpack/steps.h"

// Later releases prefer calls for joining and padding that earlier ones lack.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace gearbox::xnnpack {
namespace {

// An output must mean by its bits what the input does, since XNNPACK only copies them.
Operand OutputLike(SubgraphBuilder& builder, const Operand& input, graph::Value value) {
  const Operand output = builder.Tensor(value);
  builder.Require(SameQuantization(input, output),
                  "its input and output are quantised differently");
  return output;
}

// Cuts a box of shape `box` out of `input`. `output` may lack some of the box's dimensions of 1.
void Slice(SubgraphBuilder& builder, const Operand& input, const std::vector<size_t>& offsets,
           const Shape& box, const Operand& output) {
  if (!builder.Require(box.rank() > 0 && box.elements() == output.shape.elements(),
                       "its slice does not have the output's size")) {
    return;
  }
  std::vector<size_t> sizes = Dims(box);
  for (int axis = 0; axis < box.rank(); ++axis) {
    builder.Require(offsets[axis] + sizes[axis] <= static_cast<size_t>(input.shape[axis]),
                    "its slice is out of bounds");
    // XNNPACK reads 0 as "the whole axis, whatever its size".
    if (box[axis] == input.shape[axis]) sizes[axis] = 0;
  }
  builder.Pin(offsets);
  builder.Pin(sizes);
  const bool reshapes = box != output.shape;
  const Operand cut = reshapes ? builder.Temporary(input.WithShape(box)) : output;
  builder.Define(xnn_define_static_slice, sizes.size(), offsets.data(), sizes.data(), input.id,
                 cut.id, 0);
  if (reshapes) Reshape(builder, cut, output);
}

// Deals consecutive slices along `axis` to the node's outputs.
void SliceIntoOutputs(const graph::Node& node, SubgraphBuilder& builder, const Operand& input,
                      int axis, bool drops_axis) {
  std::vector<size_t> offsets(input.shape.rank());
  for (int position = 0; position < node.output_count() && builder.ok(); ++position) {
    const graph::Value output = node.output(position);
    Shape box = input.shape;
    box[axis] = drops_axis ? 1 : output.shape()[axis];
    if (builder.IsNeeded(output)) {
      Slice(builder, input, offsets, box, OutputLike(builder, input, output));
    }
    offsets[axis] += box[axis];
  }
}

void ConcatenateFew(SubgraphBuilder& builder, int axis, absl::Span<const Operand> in,
                    const Operand& output) {
  const uint32_t out = output.id;
  switch (in.size()) {
    case 1:
      return Copy(builder, in[0], output);
    case 2:
      return builder.Define(xnn_define_concatenate2, axis, in[0].id, in[1].id, out, 0);
    case 3:
      return builder.Define(xnn_define_concatenate3, axis, in[0].id, in[1].id, in[2].id, out, 0);
    case 4:
      return builder.Define(xnn_define_concatenate4, axis, in[0].id, in[1].id, in[2].id, in[3].id,
                            out, 0);
    default:
      return builder.Define(xnn_define_concatenate5, axis, in[0].id, in[1].id, in[2].id, in[3].id,
                            in[4].id, out, 0);
  }
}

// XNNPACK joins at most five values, so more are joined as a tree.
void Concatenate(SubgraphBuilder& builder, int axis, std::vector<Operand> parts,
                 const Operand& output) {
  constexpr size_t kMost = 5;
  while (parts.size() > kMost) {
    std::vector<Operand> joined;
    for (size_t first = 0; first < parts.size(); first += kMost) {
      const auto group = absl::MakeConstSpan(parts).subspan(first, kMost);
      if (group.size() == 1) {
        joined.push_back(group.front());
        continue;
      }
      Shape shape = output.shape;
      shape[axis] = 0;
      for (const Operand& part : group) shape[axis] += part.shape[axis];
      joined.push_back(builder.Temporary(output.WithShape(shape)));
      ConcatenateFew(builder, axis, group, joined.back());
    }
    parts = std::move(joined);
  }
  ConcatenateFew(builder, axis, parts, output);
}

float PaddingValue(const graph::Node& node, SubgraphBuilder& builder) {
  const graph::Value fill = node.input(2);
  if (!fill.present()) return 0;
  if (!builder.Require(fill.is_constant() && fill.elements() == 1 &&
                           SameTypeAndQuantization(fill, node.input(0)) && builder.ok(),
                       "its padding value is not one constant of the input's kind")) {
    return 0;
  }
  union {
    float real;
    uint16_t half;
    int8_t signed_byte;
    uint8_t unsigned_byte;
  } value{};
  fill.ReadConstant(&value);
  if (fill.type() == kTfLiteFloat32) return value.real;
  if (fill.type() == kTfLiteFloat16) return HalfToFloat(value.half);
  const int stored = fill.type() == kTfLiteInt8 ? int{value.signed_byte} : int{value.unsigned_byte};
  return fill.scale() * static_cast<float>(stored - fill.zero_point());
}

// The operands of SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND, on images.
struct Blocks {
  Blocks(const graph::Node& node, SubgraphBuilder& builder)
      : input(builder.Tensor(node.input(0))),
        output(OutputLike(builder, input, node.output())),
        sides(builder.Integers(node.input(1))),
        margins(builder.Integers(node.input(2))) {
    builder.Require(input.shape.rank() == 4 && output.shape.rank() == 4 && sides.size() == 2 &&
                        margins.size() == 4 && std::min(sides[0], sides[1]) > 0 &&
                        *std::min_element(margins.begin(), margins.end()) >= 0,
                    "it is not on two-dimensional blocks of 4-D images");
  }

  Operand input;
  Operand output;
  std::vector<int64_t> sides;
  std::vector<int64_t> margins;  // Top, bottom, left and right.
};

// Transposes `input`, taken in `shape`, and gives the result the shape of `output`.
Operand Regroup(SubgraphBuilder& builder, const Operand& input, const Shape& shape,
                const std::vector<size_t>& order, const Operand& output) {
  Shape transposed;
  for (const size_t axis : order) transposed.Append(shape[static_cast<int>(axis)]);
  const Operand split = Reshape(builder, input, builder.Temporary(input.WithShape(shape)));
  return Reshape(builder,
                 Transpose(builder, split, order, builder.Temporary(input.WithShape(transposed))),
                 output);
}

}  // namespace

void LowerReshape(const graph::Node& node, SubgraphBuilder& builder) {
  const Operand input = builder.Tensor(node.input(0));
  const Operand output = OutputLike(builder, input, node.output());
  builder.Require(input.shape.elements() == output.shape.elements(), "its sizes differ");
  int free_axis = 0;
  if (const auto target = node.input(1).Integers();
      target.ok() && node.code() == kTfLiteBuiltinReshape) {
    const auto free = std::find(target->begin(), target->end(), -1) - target->begin();
    if (free < output.shape.rank()) free_axis = static_cast<int>(free);
  }
  Reshape(builder, input, output, free_axis);
}

void LowerTranspose(const graph::Node& node, SubgraphBuilder& builder) {
  const Operand input = builder.Tensor(node.input(0));
  const int rank = input.shape.rank();
  std::vector<size_t> order;
  for (const int64_t axis : builder.Integers(node.input(1))) {
    order.push_back(ResolveAxis(builder, axis, rank));
  }
  builder.Require(static_cast<int>(order.size()) == rank, "its order does not match the rank");
  Transpose(builder, input, order, OutputLike(builder, input, node.output()));
}

void LowerPad(const graph::Node& node, SubgraphBuilder& builder) {
  const Operand input = builder.Tensor(node.input(0));
  const Operand output = OutputLike(builder, input, node.output());
  const std::vector<int64_t> amounts = builder.Integers(node.input(1));
  const size_t rank = input.shape.rank();
  if (!builder.Require(rank > 0 && amounts.size() == 2 * rank &&
                           *std::min_element(amounts.begin(), amounts.end()) >= 0,
                       "its paddings are negative or do not match the rank")) {
    return;
  }
  std::vector<size_t> before(rank);
  std::vector<size_t> after(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    before[axis] = amounts[2 * axis];
    after[axis] = amounts[2 * axis + 1];
  }
  builder.Pin(before);
  builder.Pin(after);
  builder.Define(xnn_define_static_constant_pad, before.data(), after.data(),
                 PaddingValue(node, builder), input.id, output.id, 0);
}

void LowerSlice(const graph::Node& node, SubgraphBuilder& builder) {
  const Operand input = builder.Tensor(node.input(0));
  const Operand output = OutputLike(builder, input, node.output());
  const std::vector<int64_t> begin = builder.Integers(node.input(1));
  const int rank = input.shape.rank();
  if (builder.Require(static_cast<int>(begin.size()) == rank && output.shape.rank() == rank,
                      "its offsets do not match the rank")) {
    Slice(builder, input, {begin.begin(), begin.end()}, output.shape, output);
  }
}

void LowerStridedSlice(const graph::Node& node, SubgraphBuilder& builder) {
  const Operand input = builder.Tensor(node.input(0));
  const Operand output = OutputLike(builder, input, node.output());
  const auto box = graph::BoxOfStridedSlice(node);
  if (!box.ok()) return builder.Fail(box.status());
  Slice(builder, input, {box->begin.begin(), box->begin.end()}, box->size, output);
}

void LowerSplit(const graph::Node& node, SubgraphBuilder& builder) {
  const bool is_even = node.code() == kTfLiteBuiltinSplit;
  const Operand input = builder.Tensor(node.input(is_even ? 1 : 0));
  const std::vector<int64_t> axis = builder.Integers(node.input(is_even ? 0 : 2));
  if (!builder.Require(axis.size() == 1, "it does not have exactly one axis")) return;
  SliceIntoOutputs(node, builder, input, ResolveAxis(builder, axis[0], input.shape.rank()), false);
}

void LowerUnpack(const graph::Node& node, SubgraphBuilder& builder) {
  const Operand input = builder.Tensor(node.input(0));
  const int axis =
      ResolveAxis(builder, node.options<TfLiteUnpackParams>().axis, input.shape.rank());
  SliceIntoOutputs(node, builder, input, axis, true);
}

void LowerConcatenation(const graph::Node& node, SubgraphBuilder& builder) {
  const auto& options = node.options<TfLiteConcatenationParams>();
  builder.Require(options.activation == kTfLiteActNone, "it has a fused activation");
  const Operand output = builder.Tensor(node.output(), {node.input(0).type()});
  std::vector<Operand> parts;
  for (int position = 0; position < node.input_count(); ++position) {
    const Operand part = builder.Tensor(node.input(position), {node.output().type()});
    parts.push_back(SameQuantization(part, output)
                        ? part
                        : Convert(builder, part, builder.Temporary(output.WithShape(part.shape))));
  }
  Concatenate(builder, ResolveAxis(builder, options.axis, output.shape.rank()), parts, output);
}

void LowerPack(const graph::Node& node, SubgraphBuilder& builder) {
  const Operand output = builder.Tensor(node.output(), {node.input(0).type()});
  const int axis = ResolveAxis(builder, node.options<TfLitePackParams>().axis, output.shape.rank());
  Shape layer = output.shape;
  layer[axis] = 1;
  const int free_axis = axis == 0 && layer.rank() > 1 ? 1 : 0;
  std::vector<Operand> parts;
  for (int position = 0; position < node.input_count(); ++position) {
    const Operand part = builder.Tensor(node.input(position), {node.output().type()});
    builder.Require(SameQuantization(part, output), "its operands are quantised differently");
    parts.push_back(Reshape(builder, part, builder.Temporary(output.WithShape(layer)), free_axis));
  }
  Concatenate(builder, axis, parts, output);
}

void LowerDepthToSpace(const graph::Node& node, SubgraphBuilder& builder) {
  const Operand input = builder.Tensor(node.input(0));
  builder.Define(xnn_define_depth_to_space_2d, node.options<TfLiteDepthToSpaceParams>().block_size,
                 input.id, OutputLike(builder, input, node.output()).id, 0);
}

void LowerSpaceToDepth(const graph::Node& node, SubgraphBuilder& builder) {
  const Operand input = builder.Tensor(node.input(0));
  builder.Define(xnn_define_space_to_depth_2d, node.options<TfLiteSpaceToDepthParams>().block_size,
                 input.id, OutputLike(builder, input, node.output()).id, 0);
}

void LowerSpaceToBatch(const graph::Node& node, SubgraphBuilder& builder) {
  const auto [input, output, sides, margins] = Blocks(node, builder);
  if (!builder.ok()) return;
  const Shape& to = output.shape;
  const Operand padded = builder.Temporary(
      input.WithShape({input.shape[0], to[1] * sides[0], to[2] * sides[1], to[3]}));
  const std::vector<size_t> before = Dims({0, margins[0], margins[2], 0});
  const std::vector<size_t> after = Dims({0, margins[1], margins[3], 0});
  builder.Pin(before);
  builder.Pin(after);
  builder.Define(xnn_define_static_constant_pad, before.data(), after.data(), 0.0F, input.id,
                 padded.id, 0);
  Regroup(builder, padded, {input.shape[0], to[1], sides[0], to[2], sides[1], to[3]},
          {2, 4, 0, 1, 3, 5}, output);
}

void LowerBatchToSpace(const graph::Node& node, SubgraphBuilder& builder) {
  const auto [input, output, sides, margins] = Blocks(node, builder);
  if (!builder.ok()) return;
  const Shape& from = input.shape;
  const int64_t images = output.shape[0];
  const Operand padded =
      builder.Temporary(input.WithShape({images, from[1] * sides[0], from[2] * sides[1], from[3]}));
  Regroup(builder, input, {sides[0], sides[1], images, from[1], from[2], from[3]},
          {2, 3, 0, 4, 1, 5}, padded);
  Slice(builder, padded, Dims({0, margins[0], margins[2], 0}), output.shape, output);
}

}  // namespace gearbox::xnnpack
