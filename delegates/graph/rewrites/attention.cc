// Finds softmax(scale * q k^T + mask) v, and takes in the nodes that arrange its operands by head.
// A broadcast that repeats each head of k and v makes groups of heads, which share them.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "delegates/graph/rewrites/rules.h"
#include "delegates/graph/rewrites/views.h"

namespace gearbox::graph {
namespace {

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
      const bool fits = IsView(node) || (may_scale && FactorOf(node));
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
    const std::optional<Placement> place = PlaceInput(chain, editor.value(source()), shape);
    if (!place) return false;
    const Shape& by = place->strides;
    strides = {by[0],        by[1], by[2], by[is_depth_first ? 4 : 3], by[is_depth_first ? 3 : 4],
               place->offset};
    return true;
  }

  // How many times the chain and the product repeat each value, over `heads` heads.
  int64_t Repeats(int64_t heads) const {
    int64_t repeats = shape[1] == 1 ? heads : 1;
    for (const Node* node : chain) {
      if (node->code() != kTfLiteBuiltinBroadcastTo) continue;
      repeats *= node->output().elements() / node->input(0).elements();
    }
    return repeats;
  }

  void SplitHeads(int64_t group) {
    const int64_t members = shape[1] == 1 ? 1 : group;
    shape = {shape[0], shape[1] / members, members, shape[2], shape[3]};
  }

  int tensor;
  Chain chain;  // Each reads the next.
  Shape shape;  // Batch, heads, later their members, and the matrix as the product reads it.
  bool is_depth_first = false;
  AttentionStrides strides{};
};

Shape MatrixOf(const Shape& shape) { return {shape[shape.rank() - 2], shape.last()}; }

// From the weights that multiply v back to the product of q and k.
struct Scores {
  bool Find(const Editor& editor, int weights) {
    Node* node = editor.PrivateProducer(weights);
    if (IsReshape(node)) node = Pass(editor, node, InputOf(*node));
    if (node == nullptr || node->code() != kTfLiteBuiltinSoftmax) return false;
    shape = node->output().shape();
    scale = node->options<TfLiteSoftmaxParams>().beta;
    node = Pass(editor, node, InputOf(*node));
    if (node == nullptr || scale != 1) return FindProduct(editor, node);
    const bool selects =
        node->code() == kTfLiteBuiltinSelectV2 ||
        (node->code() == kTfLiteBuiltinSelect && node->input(0).rank() == shape.rank());
    if (!selects && (node->code() != kTfLiteBuiltinAdd || ActivationOf(*node) != kTfLiteActNone)) {
      return FindProduct(editor, node);
    }
    const Scores unmasked = *this;
    for (const int side : {0, 1}) {
      *this = unmasked;
      const int position = selects ? 1 + side : side;
      mask = InputOf(*node, selects ? 0 : 1 - side);
      if (selects) {
        const std::optional<float> constant = ScalarOf(node->input(2 - side));
        if (!constant) continue;
        fill = *constant;
        masks_when = side == 1;
      }
      if (node->input(position).elements() == shape.elements() &&
          FindProduct(editor, Pass(editor, node, InputOf(*node, position)))) {
        return true;
      }
    }
    return false;
  }

  bool FindProduct(const Editor& editor, Node* node) {
    while (chain.size() < kLongestChain && node != nullptr) {
      if (node->code() == kTfLiteBuiltinTanh && cap == 0 && scale > 0) {
        cap = std::exchange(scale, 1);
      } else if (!IsReshape(node) && !FactorOf(node)) {
        break;
      }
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
  float cap = 0;
  int mask = kOmitted;
  bool masks_when = false;
  float fill = 0;
};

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

// Settles the operands, and returns the size of a group of heads.
int64_t SettleGroups(const Editor& editor, std::array<Operand, 3>& operands, int64_t heads,
                     Node* first, Node* second) {
  const std::array<Operand, 3> whole = operands;
  const int64_t repeats = std::gcd(operands[1].Repeats(heads), heads);
  for (const int64_t group : {repeats, int64_t{1}}) {
    operands = whole;
    for (Operand& operand : operands) operand.SplitHeads(group);
    Settle(editor, operands, first, second);
    if (operands[1].strides.member == 0 && operands[2].strides.member == 0) return group;
  }
  return 1;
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
  const int64_t group = SettleGroups(editor, operands, shape[1], &product, &node);
  const int64_t heads = shape[1] / group;
  for (const Operand* operand : {&q, &k}) {
    for (const Node* step : operand->chain) scores.scale *= FactorOf(step).value_or(1);
  }
  if (!std::isnormal(scores.scale) || !std::isfinite(scores.cap)) return;

  Shape by;
  const Chain after = PlaceOutput(editor, node, {shape[0], heads, group, shape[2], result[3]},
                                  /*needs_dense_rows=*/false, by);
  const AttentionOptions options = {scores.scale,
                                    shape[0],
                                    heads,
                                    group,
                                    shape[2],
                                    shape[3],
                                    q.shape[q.is_depth_first ? 3 : 4],
                                    result[3],
                                    q.strides,
                                    k.strides,
                                    v.strides,
                                    {by[0], by[1], by[2], by[3], by[4], 0},
                                    scores.cap,
                                    scores.masks_when,
                                    scores.fill};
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
