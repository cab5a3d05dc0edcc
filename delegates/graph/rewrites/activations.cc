// Finds GELU, hard-swish and swish that are spelled out in arithmetic.
//
// Converters spell each in many ways, and expand erf into a ratio of polynomials. So the nodes are
// not matched one by one: together they are a function of one number, which is told by its values.

#include <algorithm>
#include <array>
#include <cmath>

#include "base/math_constants.h"
#include "delegates/graph/rewrites/rules.h"

namespace gearbox::graph {
namespace {

constexpr size_t kMostNodes = 40;
// Relative to the argument. It admits constants that were rounded to float32, and little more.
constexpr double kTolerance = 1e-6;
// With both signs. They lie on either side of every bend, and reach far enough to find a clamp.
constexpr double kProbes[] = {1.3,  0.001, 0.11, 0.37, 0.62, 0.9, 1.7, 2.1, 2.5, 2.97, 3.03,
                              3.55, 4.1,   4.9,  5.8,  7,    10,  20,  100, 1e4, 1e30};

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// Each is x times a gate.
struct Activation {
  double (*gate)(double x);
  int code;  // kTfLiteBuiltinCustom for swish.
  bool approximate;
};

constexpr Activation kActivations[] = {
    {Sigmoid, kTfLiteBuiltinCustom, false},
    {[](double x) { return std::clamp(x / 6 + 0.5, 0.0, 1.0); }, kTfLiteBuiltinHardSwish, false},
    {[](double x) { return std::erfc(-x * (kSqrt2 / 2)) / 2; }, kTfLiteBuiltinGelu, false},
    {[](double x) { return Sigmoid(kSqrt2 * kTwoOverSqrtPi * (x + 0.044715 * x * x * x)); },
     kTfLiteBuiltinGelu, true},
};

bool IsScalarArithmetic(const Node* node) {
  if (node == nullptr || !(IsBinary(*node) || IsUnary(*node)) || !IsFloat(node->output())) {
    return false;
  }
  for (int position = 0; position < node->input_count(); ++position) {
    const Value input = node->input(position);
    if (input.is_constant() && input.elements() != 1) return false;
  }
  return CanEvaluate(*node);
}

// Nodes on single elements that fan out from one tensor and join again, and that nothing else
// reads.
class Formula {
 public:
  // Looks for the smallest that ends in `root`.
  bool Find(const Editor& editor, Node& root) {
    absl::InlinedVector<int, 8> open;
    bool has_forked = false;
    for (Node* next = &root; nodes_.size() < kMostNodes;) {
      nodes_.push_back(next);
      for (const int input : next->input_indices()) {
        if (editor.value(input).is_constant()) continue;
        if (std::find(open.begin(), open.end(), input) == open.end()) open.push_back(input);
      }
      if (has_forked && open.size() == 1) {
        argument_ = open[0];
        return true;
      }
      has_forked = open.size() > 1;
      const auto inner = std::find_if(open.begin(), open.end(), [&](int tensor) {
        return editor.StaysWithin(tensor, nodes_) && IsScalarArithmetic(editor.Producer(tensor));
      });
      if (inner == open.end()) return false;
      next = editor.Producer(*inner);
      open.erase(inner);
    }
    return false;
  }

  int argument() const { return argument_; }

  bool Matches(const Activation& activation) const {
    const auto agrees = [&](double size) {
      const auto error = [&](double x) { return std::abs(At(x) - x * activation.gate(x)); };
      return error(size) <= kTolerance * size && error(-size) <= kTolerance * size;
    };
    // A formula's own constants are where it is likely to have bends of its own.
    const auto agrees_at_constants = [&](const Node* node) {
      const std::optional<float> constant =
          ScalarOf(node->input(node->input(0).is_constant() ? 0 : 1));
      return !constant || agrees(std::abs(*constant));
    };
    return std::all_of(std::begin(kProbes), std::end(kProbes), agrees) &&
           std::all_of(nodes_.begin(), nodes_.end(), agrees_at_constants);
  }

 private:
  double At(double x) const {
    std::array<double, kMostNodes> results{};
    for (size_t step = nodes_.size(); step-- > 0;) {
      const Node& node = *nodes_[step];
      const auto operand = [&](int position) -> double {
        const int tensor = InputOf(node, position);
        if (tensor == argument_ || tensor == kOmitted) return x;
        for (size_t earlier = step + 1; earlier < nodes_.size(); ++earlier) {
          if (OutputOf(*nodes_[earlier]) == tensor) return results[earlier];
        }
        return ScalarOf(node.input(position)).value_or(NAN);
      };
      results[step] = Evaluate(node, operand(0), operand(1));
    }
    return results[0];
  }

  absl::InlinedVector<Node*, 8> nodes_;  // Each comes before those that it reads.
  int argument_ = kOmitted;
};

}  // namespace

double EvaluateGated(const Node& node, double x) {
  const bool approximate =
      node.code() == kTfLiteBuiltinGelu && node.options<TfLiteGeluParams>().approximate;
  const auto is_its_own = [&](const Activation& activation) {
    return activation.code == node.code() && activation.approximate == approximate;
  };
  return x * std::find_if(std::begin(kActivations), std::end(kActivations), is_its_own)->gate(x);
}

void FuseActivation(Editor& editor, Node& node) {
  Formula formula;
  if (!IsBinary(node) || !IsScalarArithmetic(&node) || !formula.Find(editor, node) ||
      editor.value(formula.argument()).shape() != node.output().shape()) {
    return;
  }
  for (const Activation& activation : kActivations) {
    if (!formula.Matches(activation)) continue;
    if (activation.code != kTfLiteBuiltinCustom) {
      editor.Become(node, activation.code, {formula.argument()});
      if (activation.code == kTfLiteBuiltinGelu) {
        editor.SetOptions(node, TfLiteGeluParams{activation.approximate});
      }
    } else if (editor.options().fuse) {
      editor.Become(node, Fusion::kSwish, {formula.argument()});
    }
    return;
  }
}

void SpellOutSwish(Editor& editor, Node& node) {
  if (node.fusion() != Fusion::kSwish) return;
  const int x = InputOf(node);
  const int gate = editor.NewTensor(node.output(), node.output().shape());
  editor.AddPart(node, kTfLiteBuiltinLogistic, {x}, gate);
  editor.SetOptions(editor.AddPart(node, kTfLiteBuiltinMul, {x, gate}, OutputOf(node)),
                    TfLiteMulParams{});
}

}  // namespace gearbox::graph
