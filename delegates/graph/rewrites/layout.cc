// Gets rid of nodes that only copy, reshape or transpose.

#include <algorithm>
#include <numeric>
#include <utility>

#include "delegates/graph/rewrites/rules.h"
#include "delegates/graph/strided_view.h"

namespace gearbox::graph {
namespace {

// What every back end can transpose.
constexpr size_t kMostAxes = 6;
constexpr size_t kLongestRowChain = 8;

// Whether it leaves its first input as it is, given an output of the same shape and kind.
bool IsIdentity(const Node& node) {
  switch (node.code()) {
    case kTfLiteBuiltinBroadcastTo:
    case kTfLiteBuiltinCast:
    case kTfLiteBuiltinMirrorPad:
    case kTfLiteBuiltinPad:
    case kTfLiteBuiltinPadv2:
    case kTfLiteBuiltinQuantize:
    case kTfLiteBuiltinReshape:
    case kTfLiteBuiltinResizeBilinear:
    case kTfLiteBuiltinSlice:
    case kTfLiteBuiltinSqueeze:
    case kTfLiteBuiltinTile:
      return true;
    case kTfLiteBuiltinResizeNearestNeighbor: {
      // With both, it rounds each position up to the next.
      const auto& options = node.options<TfLiteResizeNearestNeighborParams>();
      return !options.align_corners || !options.half_pixel_centers;
    }
    case kTfLiteBuiltinConcatenation:
      return node.options<TfLiteConcatenationParams>().activation == kTfLiteActNone;
    case kTfLiteBuiltinDiv:
    case kTfLiteBuiltinMul:
      return ScalarOf(node.input(1)) == 1.0F && ActivationOf(node) == kTfLiteActNone;
    default:
      return false;
  }
}

// Whether a conversion of 8-bit values can be undone.
bool IsLossless(const Node& node) {
  const Value from = node.input(0);
  const Value to = node.output();
  if (from.type() != kTfLiteInt8 && from.type() != kTfLiteUInt8) return false;
  if (from.is_constant() || from.scales().size() != 1) return false;
  if (node.code() == kTfLiteBuiltinDequantize) return IsFloat(to);
  const bool is_signed = from.type() == kTfLiteInt8;
  return node.code() == kTfLiteBuiltinQuantize && from.scales() == to.scales() &&
         to.type() == (is_signed ? kTfLiteUInt8 : kTfLiteInt8) &&
         to.zero_point() == from.zero_point() + (is_signed ? 128 : -128);
}

// Makes `node` a reshape of `tensor`, or less.
void ReshapeFrom(Editor& editor, Node& node, int tensor) {
  const int source = BeforeReshapes(editor, tensor);
  if (editor.value(source).is_constant()) return;
  const Shape shape = node.output().shape();
  if (editor.value(source).shape() == shape) return editor.Bypass(node, source);
  if (IsReshape(&node) && source == InputOf(node)) return;
  editor.Become(node, kTfLiteBuiltinReshape, {source});
}

// Makes `node` one transposition of `source`, between reshapes if need be.
void TransposeFrom(Editor& editor, Node& node, int source, const StridedView::Loops& loops) {
  std::vector<int64_t> order;
  Shape from = Shape().Extended(static_cast<int>(loops.size()));
  Shape to;
  for (const StridedView::Loop loop : loops) {
    const auto is_outer = [loop](StridedView::Loop other) { return other.stride > loop.stride; };
    order.push_back(std::count_if(loops.begin(), loops.end(), is_outer));
    from[static_cast<int>(order.back())] = loop.count;
    to.Append(loop.count);
  }
  if (editor.value(source).shape() != from) {
    const int reshaped = editor.NewTensor(node.output(), from);
    editor.Insert(kTfLiteBuiltinReshape, {source}, reshaped);
    source = reshaped;
  }
  const int transposed = editor.NewTensor(node.output(), to);
  Node& transpose =
      editor.Insert(kTfLiteBuiltinTranspose, {source, editor.NewIntegers(order)}, transposed);
  editor.Become(node, kTfLiteBuiltinReshape, {transposed});
  if (to == node.output().shape()) editor.Absorb(transpose, node);
}

// The position of the input whose rows a node treats alike and one by one, or -1.
int RowInput(const Node& node, int rank) {
  if (IsUnary(node) || node.fusion() == Fusion::kLayerNorm) return 0;
  if (node.code() == kTfLiteBuiltinFullyConnected) {
    const Value weights = node.input(1);
    return weights.is_constant() && node.input(0).shape().last() == weights.dim(1) ? 0 : -1;
  }
  if (!IsBinary(node)) return -1;
  const int position = node.input(0).is_constant() ? 1 : 0;
  const Value other = node.input(1 - position);
  const Shape shape = node.output().shape();
  return IsPerChannel(other, shape.last()) && other.rank() <= rank &&
                 node.input(position).shape() == shape
             ? position
             : -1;
}

Shape WithLast(Shape shape, int64_t last) {
  shape[shape.rank() - 1] = last;
  return shape;
}

// Has each of `chain`, which ends in the input of `reshape`, work on rows in that one's shape.
void ReshapeRows(Editor& editor, absl::Span<Node* const> chain, int source, Node& reshape) {
  const Shape shape = reshape.output().shape();
  for (Node* node : chain) {
    const int position = RowInput(*node, shape.rank());
    const int output =
        editor.NewTensor(node->output(), WithLast(shape, node->output().shape().last()));
    editor.SetInput(*node, position, source);
    editor.SetOutput(*node, output);
    source = output;
    if (node->code() != kTfLiteBuiltinFullyConnected) continue;
    auto options = node->options<TfLiteFullyConnectedParams>();
    options.keep_num_dims = true;
    editor.SetOptions(*node, options);
  }
  editor.Absorb(*chain.back(), reshape);
}

}  // namespace

void DropNoOp(Editor& editor, Node& node) {
  if (!IsIdentity(node)) return;
  const Value input = node.input(0);
  const Value output = node.output();
  if (!input.is_constant() && input.shape() == output.shape() &&
      SameTypeAndQuantization(input, output)) {
    editor.Bypass(node, input.index());
  }
}

void DropQuantizePair(Editor& editor, Node& node) {
  if (node.code() != kTfLiteBuiltinQuantize && node.code() != kTfLiteBuiltinDequantize) return;
  const Node* first = editor.Producer(InputOf(node));
  if (first == nullptr || !IsLossless(*first)) return;
  if (SameTypeAndQuantization(first->input(0), node.output())) {
    editor.Bypass(node, InputOf(*first));
  } else if (node.code() == kTfLiteBuiltinDequantize) {
    editor.SetInput(node, 0, InputOf(*first));
  }
}

// PyTorch's converter writes some slices as gathers of consecutive rows.
void GatherToSlice(Editor& editor, Node& node) {
  if (node.code() != kTfLiteBuiltinGatherNd) return;
  const Value input = node.input(0);
  const Value indices = node.input(1);
  if (!TypeSet{kTfLiteFloat32, kTfLiteInt8}.contains(input.type()) || input.is_constant() ||
      !indices.is_constant() || indices.rank() == 0 ||
      !SameTypeAndQuantization(input, node.output())) {
    return;
  }
  const std::vector<int64_t> numbers = IntegersOf(indices);
  const auto axes = static_cast<int>(indices.shape().last());
  if (numbers.empty() || axes > input.rank()) return;
  int64_t first = 0;
  int64_t count = 0;
  for (auto number = numbers.begin(); number != numbers.end(); ++count) {
    int64_t row = 0;
    for (int axis = 0; axis < axes; ++axis, ++number) {
      if (*number < 0 || *number >= input.dim(axis)) return;
      row = row * input.dim(axis) + *number;
    }
    if (count == 0) first = row;
    if (row != first + count) return;
  }
  const int64_t rows = input.shape().Product(0, axes);
  const int64_t width = input.elements() / rows;
  const int matrix = editor.NewTensor(input, {rows, width});
  const int part = editor.NewTensor(input, {count, width});
  editor.Insert(kTfLiteBuiltinReshape, {input.index()}, matrix);
  editor.Insert(kTfLiteBuiltinSlice,
                {matrix, editor.NewIntegers({first, 0}), editor.NewIntegers({count, width})}, part);
  editor.Become(node, kTfLiteBuiltinReshape, {part});
}

void MergeReshapes(Editor& editor, Node& node) {
  if (IsReshape(&node)) ReshapeFrom(editor, node, InputOf(node));
}

void MergeTransposes(Editor& editor, Node& node) {
  if (!IsTranspose(&node)) return;
  const Value input = node.input(0);
  const std::vector<int64_t> order = OrderOf(node);
  StridedView alone(input.elements());
  alone.Transpose(input.shape(), order);
  if (alone.is_in_order()) return ReshapeFrom(editor, node, input.index());

  const int between = BeforeReshapes(editor, input.index());
  const Node* first = editor.Producer(between);
  if (!IsTranspose(first)) return;
  const std::vector<int64_t> first_order = OrderOf(*first);
  StridedView both(input.elements());
  both.Transpose(first->input(0).shape(), first_order);
  if (!both.Transpose(input.shape(), order)) return;
  if (both.is_in_order()) return ReshapeFrom(editor, node, InputOf(*first));
  if (between == input.index()) {
    std::vector<int64_t> joint = order;
    for (int64_t& axis : joint) axis = first_order[axis];
    editor.Become(node, kTfLiteBuiltinTranspose, {InputOf(*first), editor.NewIntegers(joint)});
  } else if (editor.IsPrivate(between) && editor.IsPrivate(input.index()) &&
             both.loops().size() <= kMostAxes) {
    TransposeFrom(editor, node, BeforeReshapes(editor, InputOf(*first)), both.loops());
  }
}

// Moves a reshape up past nodes that work row by row, if it then meets another or is not needed.
void HoistReshape(Editor& editor, Node& node) {
  if (!IsReshape(&node)) return;
  const Shape shape = node.output().shape();
  if (shape.rank() == 0 || shape.last() != node.input(0).shape().last()) return;
  std::vector<Node*> chain;
  for (int tensor = InputOf(node); chain.size() < kLongestRowChain;) {
    Node* producer = editor.PrivateProducer(tensor);
    const int position = producer == nullptr ? -1 : RowInput(*producer, shape.rank());
    if (position < 0) return;
    chain.insert(chain.begin(), producer);
    tensor = InputOf(*producer, position);
    const Value top = editor.value(tensor);
    const Shape wanted = WithLast(shape, top.shape().last());
    for (const int source : {tensor, BeforeReshapes(editor, tensor)}) {
      if (editor.value(source).shape() == wanted) return ReshapeRows(editor, chain, source, node);
    }
    if (Node* first = editor.PrivateProducer(tensor); IsReshape(first)) {
      editor.Become(*first, kTfLiteBuiltinReshape, {InputOf(*first)});
      editor.SetOutput(*first, editor.NewTensor(top, wanted));
      return ReshapeRows(editor, chain, OutputOf(*first), node);
    }
  }
}

}  // namespace gearbox::graph
