// Moves transpositions down, past ops that can work in any order of axes.
//
// PyTorch keeps channels first, so its converter transposes around every convolution and pooling.
// Moving down, a transposition may meet its inverse, and leaves activations next to their layers.
// If only the next op reads it, moving costs nothing. If others read it too, it stays for them, so
// a copy moves only where all its ways end at an inverse.

#include <algorithm>
#include <utility>

#include "delegates/graph/rewrites/rules.h"

namespace gearbox::graph {
namespace {

using Order = std::vector<int64_t>;

constexpr size_t kMostSlices = 16;
// How many nodes are looked at for one decision.
constexpr int kMostLookedAt = 24;

// What gives `shape` when it is transposed by `order`.
Shape Untransposed(const Shape& shape, const Order& order) {
  Shape result = shape;
  for (int axis = 0; axis < shape.rank(); ++axis)
    result[static_cast<int>(order[axis])] = shape[axis];
  return result;
}

bool IsPad(const Node& node) {
  return (node.code() == kTfLiteBuiltinPad || node.code() == kTfLiteBuiltinPadv2) &&
         static_cast<int>(IntegersOf(node.input(1)).size()) == 2 * node.output().rank();
}

// How many of its first inputs are data. It is 0 unless the node can work in any order of axes.
int DataInputs(const Node& node) {
  // A back end may run such a node with the host's kernel, which is prepared for its old shapes.
  if (node.output().type() == kTfLiteInt64 || node.output().type() == kTfLiteBool) return 0;
  if (IsBinary(node) || node.code() == kTfLiteBuiltinConcatenation) return node.input_count();
  return IsUnary(node) || IsPad(node) ? 1 : 0;
}

// Whether every way from `tensor` leads through such nodes to the inverse of `order`.
bool EndsInInverses(const Editor& editor, int tensor, const Order& order, int& budget) {
  const auto ends_well = [&](const Node* reader) {
    if (--budget < 0) return false;
    if (!IsTranspose(reader)) {
      return DataInputs(*reader) > 0 && reader->output().rank() == static_cast<int>(order.size()) &&
             EndsInInverses(editor, OutputOf(*reader), order, budget);
    }
    const Order other = OrderOf(*reader);
    for (size_t axis = 0; axis < order.size(); ++axis) {
      if (order[other[axis]] != static_cast<int64_t>(axis)) return false;
    }
    return true;
  };
  const absl::Span<Node* const> readers = editor.Readers(tensor);
  return !editor.IsExported(tensor) && std::all_of(readers.begin(), readers.end(), ends_well);
}

class Move {
 public:
  Move(Editor& editor, const Node& transpose, const Node& node)
      : editor_(editor), transpose_(transpose), node_(node), order_(OrderOf(transpose)) {}

  // The inputs that the node would have before the transposition, or none if it cannot move there.
  std::vector<int> Inputs() {
    if (node_.code() == kTfLiteBuiltinSlice) return SliceInputs();
    if (node_.output().rank() != rank()) return {};
    int budget = kMostLookedAt;
    cancels_ = EndsInInverses(editor_, OutputOf(node_), order_, budget);
    // These two make tensors larger.
    if (!cancels_ && !IsUnary(node_) && !IsBinary(node_)) return {};
    const int data = DataInputs(node_);
    for (int position = 0; position < data; ++position) {
      if (!CanUntranspose(node_.input(position))) return {};
    }
    std::vector<int> inputs = node_.input_indices();
    for (int position = 0; position < data; ++position)
      inputs[position] = Untranspose(node_.input(position));
    if (IsPad(node_)) {
      const std::vector<int64_t> amounts = IntegersOf(node_.input(1));
      std::vector<int64_t> moved = amounts;
      for (size_t at = 0; at < amounts.size(); ++at)
        moved[2 * order_[at / 2] + at % 2] = amounts[at];
      inputs[1] = editor_.NewIntegers(moved, 2);
    }
    return inputs;
  }

 private:
  int rank() const { return static_cast<int>(order_.size()); }

  const Node* SameTransposition(Value operand) const {
    const Node* other =
        cancels_ ? editor_.Producer(operand.index()) : editor_.PrivateProducer(operand.index());
    return IsTranspose(other) && OrderOf(*other) == order_ ? other : nullptr;
  }

  // With at most one long axis, a reshape does it.
  bool CanUntranspose(Value operand) const {
    const Shape shape = operand.shape().Extended(rank());
    const bool is_vector =
        IsBinary(node_) && *std::max_element(shape.begin(), shape.end()) == shape.elements();
    if (!operand.is_constant())
      return SameTransposition(operand) != nullptr || (is_vector && cancels_);
    return is_vector && (operand.elements() == 1 ||
                         (IsFloat(operand) && editor_.MayDeriveFrom({operand.index()})));
  }

  int Untranspose(Value operand) {
    const Shape shape = Untransposed(operand.shape().Extended(rank()), order_);
    if (operand.is_constant())
      return operand.elements() == 1 ? operand.index() : Reshaped(editor_, operand.index(), shape);
    if (const Node* other = SameTransposition(operand)) return InputOf(*other);
    const int reshaped = editor_.NewTensor(operand, shape);
    editor_.Insert(kTfLiteBuiltinReshape, {operand.index()}, reshaped);
    return reshaped;
  }

  std::vector<int> SliceInputs() {
    const int transposed = OutputOf(transpose_);
    const absl::Span<Node* const> readers = editor_.Readers(transposed);
    if (editor_.IsExported(transposed) || readers.size() > kMostSlices) return {};
    int64_t elements = 0;
    for (const Node* reader : readers) {
      if (!IsSlice(reader)) return {};
      elements += reader->output().elements();
    }
    if (elements > transpose_.output().elements()) return {};
    const auto list = [&](const Shape& values) {
      const Shape moved = Untransposed(values, order_);
      return editor_.NewIntegers(absl::MakeConstSpan(moved.begin(), moved.end()));
    };
    return {InputOf(transpose_), list(Shape(absl::Span<const int64_t>(IntegersOf(node_.input(1))))),
            list(node_.output().shape())};
  }

  Editor& editor_;
  const Node& transpose_;
  const Node& node_;
  Order order_;
  bool cancels_ = false;
};

}  // namespace

void SinkTranspose(Editor& editor, Node& node) {
  const bool slices = node.code() == kTfLiteBuiltinSlice && node.output().type() != kTfLiteInt64 &&
                      node.output().type() != kTfLiteBool;
  const int data = slices ? 1 : DataInputs(node);
  const Node* transpose = nullptr;
  for (int position = 0; position < data && !IsTranspose(transpose); ++position)
    transpose = editor.Producer(InputOf(node, position));
  if (!IsTranspose(transpose)) return;
  std::vector<int> inputs = Move(editor, *transpose, node).Inputs();
  if (inputs.empty()) return;
  const Order order = OrderOf(*transpose);
  const int result = editor.NewTensor(node.output(), Untransposed(node.output().shape(), order));
  Node& moved = editor.Insert(node, std::move(inputs), result);
  if (node.code() == kTfLiteBuiltinConcatenation) {
    auto options = node.options<TfLiteConcatenationParams>();
    options.axis =
        static_cast<int>(order[options.axis < 0 ? options.axis + order.size() : options.axis]);
    editor.SetOptions(moved, options);
  }
  editor.Become(node, kTfLiteBuiltinTranspose, {result, InputOf(*transpose, 1)});
}

}  // namespace gearbox::graph
