// Finds rotary position embeddings. With x and y the two halves of a row, Hugging Face computes
// row * cos + concat(-y, x) * sin, and LiteRT's generative API concat(x * cos - y * sin, y * cos +
// x * sin). The nodes that arrange the rows by head, before and after, become strides.

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "delegates/graph/rewrites/rules.h"
#include "delegates/graph/rewrites/views.h"

namespace gearbox::graph {
namespace {

using Test = absl::FunctionRef<bool(int first, int second)>;

class Match {
 public:
  Match(const Editor& editor, const Node& root) : editor_(editor), shape_(root.output().shape()) {}

  bool IsRotation(int tensor) { return IsSumOfRows(tensor) || IsPairOfHalves(tensor); }

  int rows = kOmitted;
  int cos = kOmitted;
  int sin = kOmitted;

 private:
  bool Binary(int tensor, int code, Test test) const {
    const Node* node = editor_.Producer(tensor);
    return node != nullptr && node->code() == code && node->input_count() == 2 &&
           ActivationOf(*node) == kTfLiteActNone && test(InputOf(*node, 0), InputOf(*node, 1));
  }
  // With the operands in either order.
  bool Either(int tensor, int code, Test test) const {
    return Binary(tensor, code, [test](int a, int b) { return test(a, b) || test(b, a); });
  }
  bool Halves(int tensor, Test test) const {
    if (!Binary(tensor, kTfLiteBuiltinConcatenation, test)) return false;
    const auto& options = editor_.Producer(tensor)->options<TfLiteConcatenationParams>();
    return options.activation == kTfLiteActNone && editor_.value(tensor).shape() == shape_ &&
           (options.axis == -1 || options.axis == shape_.rank() - 1);
  }

  // The tensor of whose rows this is the first or the second half, or kOmitted.
  int WholeOf(int tensor, int half) const {
    const Node* node = editor_.Producer(tensor);
    if (!IsSlice(node) || node->input(0).is_constant() || node->input(0).shape() != shape_ ||
        2 * node->output().elements() != shape_.elements() ||
        2 * node->output().shape().last() != shape_.last()) {
      return kOmitted;
    }
    return IntegersOf(node->input(1)).back() == half * shape_.last() / 2 ? InputOf(*node)
                                                                         : kOmitted;
  }

  int Negated(int tensor) const {
    const Node* node = editor_.Producer(tensor);
    if (node != nullptr && node->code() == kTfLiteBuiltinNeg) return InputOf(*node);
    int operand = kOmitted;
    const bool is_product = Either(tensor, kTfLiteBuiltinMul, [&](int a, int b) {
      operand = a;
      return ScalarOf(editor_.value(b)) == -1.0F;
    });
    return is_product ? operand : kOmitted;
  }

  bool IsSumOfRows(int tensor) {
    const auto is_turned = [&](int turned, int by) {
      sin = by;
      return Halves(turned, [&](int first, int second) {
        rows = WholeOf(second, 0);
        return rows != kOmitted && WholeOf(Negated(first), 1) == rows;
      });
    };
    const auto is_straight = [&](int straight, int by) {
      cos = by;
      return straight == rows;
    };
    return Either(tensor, kTfLiteBuiltinAdd,
                  [&](int a, int b) {
                    return Either(a, kTfLiteBuiltinMul, is_turned) &&
                           Either(b, kTfLiteBuiltinMul, is_straight);
                  }) &&
           AreTables(shape_.last());
  }

  bool IsPairOfHalves(int tensor) {
    const auto finds = [&](int product, int half, int& whole, int& table) {
      return Either(product, kTfLiteBuiltinMul, [&](int part, int by) {
        table = by;
        whole = WholeOf(part, half);
        return whole != kOmitted;
      });
    };
    const auto is = [&](int product, int half, int table) {
      return Either(product, kTfLiteBuiltinMul,
                    [&](int part, int by) { return by == table && WholeOf(part, half) == rows; });
    };
    const auto is_first = [&](int a, int b) {
      int other = kOmitted;
      return finds(a, 0, rows, cos) && finds(b, 1, other, sin) && other == rows;
    };
    const auto is_second = [&](int a, int b) { return is(a, 1, cos) && is(b, 0, sin); };
    return Halves(tensor,
                  [&](int first, int second) {
                    return Binary(first, kTfLiteBuiltinSub, is_first) &&
                           Either(second, kTfLiteBuiltinAdd, is_second);
                  }) &&
           AreTables(shape_.last() / 2);
  }

  bool AreTables(int64_t width) const {
    const Shape shape = editor_.value(cos).shape();
    return shape.rank() > 0 && shape.last() == width && shape == editor_.value(sin).shape();
  }

  const Editor& editor_;
  const Shape shape_;
};

}  // namespace

void FuseRotary(Editor& editor, Node& node) {
  const bool may_end =
      node.code() == kTfLiteBuiltinAdd || node.code() == kTfLiteBuiltinConcatenation;
  if (!may_end || !editor.options().has_rotary || !IsFloat(node.output()) ||
      node.output().rank() > 4) {
    return;
  }
  Match match(editor, node);
  if (!match.IsRotation(OutputOf(node))) return;

  RotaryOptions options = {node.output().shape().Extended(4)};
  Chain before;
  for (Node* view = editor.Producer(match.rows);
       IsView(view) && !view->input(0).is_constant() && before.size() < kLongestChain;
       view = editor.Producer(InputOf(*view))) {
    before.push_back(view);
  }
  int source = kOmitted;
  for (;; before.pop_back()) {
    source = before.empty() ? match.rows : InputOf(*before.back());
    const std::optional<Placement> place = PlaceInput(before, editor.value(source), options.shape);
    if (!place || place->strides.last() != 1) continue;
    options.input = place->strides;
    options.input_offset = place->offset;
    break;
  }
  const Chain after = PlaceOutput(editor, node, options.shape, true, options.output);
  editor.Become(node, Fusion::kRotary, {source, match.cos, match.sin});
  editor.SetOptions(node, options);
  if (!after.empty()) editor.Absorb(node, *after.back());
}

}  // namespace gearbox::graph
