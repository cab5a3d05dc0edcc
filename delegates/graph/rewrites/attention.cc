// Finds softmax(scale * q k^T + mask) v, and takes in the nodes that arrange its operands by head.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "delegates/graph/rewrites/rules.h"
#include "delegates/graph/rewrites/strided_view.h"

namespace gearbox::graph {
namespace {

constexpr size_t kLongestChain = 10;

// Nodes of which each reads the next.
using Chain = absl::InlinedVector<Node*, kLongestChain>;

bool IsFloatMatMul(const Node* node) {
  const auto is_variable = [](Value value) { return IsFloat(value) && !value.is_constant(); };
  return node != nullptr && node->code() == kTfLiteBuiltinBatchMatmul &&
         is_variable(node->input(0)) && is_variable(node->input(1));
}

// The input of a reshape, a transposition, a slice or a scaling that is not a constant.
int DataInput(const Node& node) { return InputOf(node, node.input(0).is_constant() ? 1 : 0); }

// What a node multiplies by, if that is all it does.
std::optional<float> FactorOf(const Node* node) {
  if (node == nullptr || ActivationOf(*node) != kTfLiteActNone) return std::nullopt;
  std::optional<float> factor;
  if (node->code() == kTfLiteBuiltinMul) {
    factor = ScalarOf(node->input(node->input(0).is_constant() ? 0 : 1));
  } else if (node->code() == kTfLiteBuiltinDiv) {
    factor = 1 / ScalarOf(node->input(1)).value_or(NAN);
  }
  return factor && std::isnormal(*factor) ? factor : std::nullopt;
}

// q, k or v: how a matrix product's operand comes from an earlier tensor.
struct Operand {
  Operand(const Editor& editor, Value read, bool may_scale) : tensor(read.index()) {
    for (Node* node = editor.Producer(tensor); chain.size() < kLongestChain;
         node = editor.Producer(DataInput(*node))) {
      const bool fits =
          IsReshape(node) || IsTranspose(node) || IsSlice(node) || (may_scale && FactorOf(node));
      if (!fits || editor.value(DataInput(*node)).is_constant()) break;
      chain.push_back(node);
    }
  }

  int source() const { return chain.empty() ? tensor : DataInput(*chain.back()); }

  // Shortens the chain until strides can describe it. Returns whether it had to.
  bool Settle(const Editor& editor) {
    const size_t length = chain.size();
    while (!FindStrides(editor) && !chain.empty()) chain.pop_back();
    return chain.size() != length;
  }

  bool FindStrides(const Editor& editor) {
    StridedView view(editor.value(source()).elements());
    for (auto step = chain.rbegin(); step != chain.rend(); ++step) {
      const Node& node = **step;
      if ((node.code() == kTfLiteBuiltinTranspose &&
           !view.Transpose(node.input(0).shape(), OrderOf(node))) ||
          (node.code() == kTfLiteBuiltinSlice &&
           !view.Slice(node.input(0).shape(), IntegersOf(node.input(1)), node.output().shape()))) {
        return false;
      }
    }
    const std::optional<Shape> found = view.Strides(shape);
    if (!found) return false;
    const Shape& by = *found;
    strides = {by[0], by[1], by[is_depth_first ? 3 : 2], by[is_depth_first ? 2 : 3], view.offset()};
    return true;
  }

  int tensor;
  Chain chain;
  Shape shape;  // Batch, heads, and the matrix as the product reads it.
  bool is_depth_first = false;
  AttentionStrides strides{};
};

// From the weights that multiply v back to the product of q and k.
struct Scores {
  bool Find(const Editor& editor, int weights) {
    Node* node = editor.PrivateProducer(weights);
    if (IsReshape(node)) node = Pass(editor, node, InputOf(*node));
    if (node == nullptr || node->code() != kTfLiteBuiltinSoftmax) return false;
    shape = node->output().shape();
    scale = node->options<TfLiteSoftmaxParams>().beta;
    node = Pass(editor, node, InputOf(*node));
    if (node != nullptr && node->code() == kTfLiteBuiltinAdd &&
        ActivationOf(*node) == kTfLiteActNone && scale == 1) {
      const size_t length = chain.size();
      for (const int position : {0, 1}) {
        chain.resize(length);
        scale = 1;
        mask = InputOf(*node, 1 - position);
        if (node->input(position).shape() == shape &&
            FindProduct(editor, Pass(editor, node, InputOf(*node, position)))) {
          return true;
        }
      }
      return false;
    }
    return FindProduct(editor, node);
  }

  bool FindProduct(const Editor& editor, Node* node) {
    while (chain.size() < kLongestChain && (IsReshape(node) || FactorOf(node))) {
      scale *= FactorOf(node).value_or(1);
      node = Pass(editor, node, DataInput(*node));
    }
    chain.push_back(node);
    return IsFloatMatMul(node);
  }

  Node* Pass(const Editor& editor, Node* node, int input) {
    chain.push_back(node);
    return editor.PrivateProducer(input);
  }

  Chain chain;  // Ends in the product.
  Shape shape;
  float scale = 1;
  int mask = kOmitted;
};

Shape MatrixOf(const Shape& shape) { return {shape[shape.rank() - 2], shape.last()}; }

// Gives an operand of `product` the batch and heads of the scores, or 1 where it is broadcast.
bool SetShape(Operand& operand, const Node& product, int position, const Shape& scores) {
  const Shape result = product.output().shape();
  const Shape own = product.input(position).shape();
  if (result.rank() > 4) return false;
  operand.shape = own.Extended(4);
  const Shape extended = result.Extended(4);
  if (extended[0] == scores[0] && extended[1] == scores[1]) return true;
  const bool is_whole = operand.shape.Product(0, 2) == scores.Product(0, 2);
  operand.shape[0] = scores[0];
  operand.shape[1] = scores[1];
  return is_whole;
}

// Shortens chains until nothing else reads a tensor inside them, and all have strides.
void Settle(const Editor& editor, std::array<Operand, 3>& operands, Node* first, Node* second) {
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    absl::InlinedVector<Node*, 3 * kLongestChain> inside = {first, second};
    for (const Operand& operand : operands) {
      inside.insert(inside.end(), operand.chain.begin(), operand.chain.end());
    }
    const auto is_needed = [&](const Node* node) {
      const int tensor = OutputOf(*node);
      const auto starts_there = [tensor](const Operand& other) { return other.source() == tensor; };
      return !editor.StaysWithin(tensor, inside) ||
             std::any_of(operands.begin(), operands.end(), starts_there);
    };
    for (Operand& operand : operands) {
      const auto needed = std::find_if(operand.chain.begin(), operand.chain.end(), is_needed);
      has_changed |= needed != operand.chain.end();
      operand.chain.erase(needed, operand.chain.end());
      has_changed |= operand.Settle(editor);
    }
  }
}

// The reshapes and transpositions after `product` that strides can describe, in order.
Chain FindOutput(const Editor& editor, const Node& product, const Shape& shape,
                 AttentionStrides& strides) {
  Chain chain;
  for (int tensor = OutputOf(product); editor.IsPrivate(tensor) && chain.size() < kLongestChain;) {
    Node* reader = editor.Readers(tensor)[0];
    if (!IsReshape(reader) && !IsTranspose(reader)) break;
    chain.push_back(reader);
    tensor = OutputOf(*reader);
  }
  for (;; chain.pop_back()) {
    StridedView view(shape.elements());
    const auto undo = [&view](const Node* node) {
      if (node->code() != kTfLiteBuiltinTranspose) return true;
      const std::vector<int64_t> order = OrderOf(*node);
      std::vector<int64_t> inverse(order.size());
      for (size_t axis = 0; axis < order.size(); ++axis) {
        inverse[order[axis]] = static_cast<int64_t>(axis);
      }
      return view.Transpose(node->output().shape(), inverse);
    };
    if (!std::all_of(chain.rbegin(), chain.rend(), undo)) continue;
    if (const std::optional<Shape> by = view.Strides(shape)) {
      strides = {(*by)[0], (*by)[1], (*by)[2], (*by)[3], 0};
      return chain;
    }
  }
}

void AppendOnce(const Chain& chain, std::vector<Node>& parts) {
  for (auto node = chain.rbegin(); node != chain.rend(); ++node) {
    const auto is_same = [&node](const Node& part) { return part.index() == (*node)->index(); };
    if (std::none_of(parts.begin(), parts.end(), is_same)) parts.push_back(**node);
  }
}

}  // namespace

void FuseAttention(Editor& editor, Node& node) {
  Scores scores;
  if (!IsFloatMatMul(&node) || node.options<TfLiteBatchMatMulParams>().adj_x ||
      !scores.Find(editor, InputOf(node))) {
    return;
  }
  Node& product = *scores.chain.back();
  if (scores.shape.rank() < 2 || scores.shape.rank() > 4) return;
  const Shape shape = scores.shape.Extended(4);
  const Shape result = {shape[0], shape[1], shape[2], node.output().shape().last()};
  if (MatrixOf(product.output().shape()) != MatrixOf(shape) ||
      MatrixOf(node.input(0).shape()) != MatrixOf(shape) ||
      node.output().elements() != result.elements()) {
    return;
  }
  std::array<Operand, 3> operands = {Operand(editor, product.input(0), true),
                                     Operand(editor, product.input(1), true),
                                     Operand(editor, node.input(1), false)};
  auto& [q, k, v] = operands;
  q.is_depth_first = product.options<TfLiteBatchMatMulParams>().adj_x;
  k.is_depth_first = !product.options<TfLiteBatchMatMulParams>().adj_y;
  v.is_depth_first = node.options<TfLiteBatchMatMulParams>().adj_y;
  if (!SetShape(q, product, 0, shape) || !SetShape(k, product, 1, shape) ||
      !SetShape(v, node, 1, shape)) {
    return;
  }
  Settle(editor, operands, &product, &node);
  for (const Operand* operand : {&q, &k}) {
    for (const Node* step : operand->chain) scores.scale *= FactorOf(step).value_or(1);
  }
  if (!std::isnormal(scores.scale)) return;

  AttentionOptions options = {
      scores.scale, shape[0],  shape[1],  shape[2], shape[3], q.shape[q.is_depth_first ? 2 : 3],
      result[3],    q.strides, k.strides, v.strides};
  const Chain after = FindOutput(editor, node, result, options.output);
  std::vector<Node> parts;
  parts.reserve(q.chain.size() + k.chain.size() + v.chain.size() + scores.chain.size() + 1 +
                after.size());
  for (const Operand& operand : operands) AppendOnce(operand.chain, parts);
  AppendOnce(scores.chain, parts);
  parts.push_back(node);
  for (const Node* step : after) parts.push_back(*step);

  editor.Become(node, Fusion::kAttention, {q.source(), k.source(), v.source(), scores.mask});
  editor.SetOptions(node, options);
  editor.SetParts(node, std::move(parts));
  if (!after.empty()) editor.Absorb(node, *after.back());
}

}  // namespace gearbox::graph
