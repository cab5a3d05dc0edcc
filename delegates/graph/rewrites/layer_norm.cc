// Finds layer normalisation over the last axis. With r = 1 / sqrt(variance + epsilon), PyTorch and
// JAX compute (x - mean) * r, and TensorFlow and Keras x * r + (beta - mean * r). In both, r may
// carry gamma. An RMS norm is x * r, with the mean of the squares for a variance. A gamma or beta
// that follows is left to FoldScaleOrShift.

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/functional/function_ref.h"
#include "delegates/graph/rewrites/rules.h"

namespace gearbox::graph {
namespace {

using Test = absl::FunctionRef<bool(int tensor)>;

// Each Is...() tells whether a tensor holds some part of the formula, and notes the nodes that
// compute it. They look through reshapes of the values that there is one of for each row.
class Match {
 public:
  Match(const Editor& editor, const Node& root) : editor_(editor), shape_(root.output().shape()) {}

  bool IsNormalised(int tensor) {
    const auto centred = [&](int t) { return IsCentred(t); };
    const auto scaled = [&](int t) {
      return Either(
          t, kTfLiteBuiltinMul, [&](int r) { return IsScale(r); }, [&](int x) { return IsX(x); });
    };
    return Either(
               tensor, kTfLiteBuiltinMul, [&](int t) { return IsScale(t); }, centred) ||
           Binary(tensor, kTfLiteBuiltinDiv, centred, [&](int t) { return IsDeviation(t); }) ||
           Either(tensor, kTfLiteBuiltinAdd, scaled, [&](int t) { return IsShift(t); }) ||
           Binary(tensor, kTfLiteBuiltinSub, scaled, [&](int t) { return IsScaledMean(t, false); });
  }

  bool IsRmsNormalised(int tensor) {
    subtracts_mean_ = false;
    const auto x = [&](int t) { return IsX(t); };
    return Either(
               tensor, kTfLiteBuiltinMul, [&](int t) { return IsScale(t); }, x) ||
           Binary(tensor, kTfLiteBuiltinDiv, x, [&](int t) { return IsDeviation(t); });
  }
  bool subtracts_mean() const { return subtracts_mean_; }

  // Whether nothing else needs a value on the way to `output`.
  bool IsClosed(int output) const {
    return std::all_of(nodes_.begin(), nodes_.end(), [&](const Node* node) {
      return OutputOf(*node) == output || editor_.StaysWithin(OutputOf(*node), nodes_);
    });
  }

  struct Operands {
    int x = kOmitted;
    int gamma = kOmitted;
    int beta = kOmitted;
    int scale = kOmitted;  // r, with gamma if there is one.
    float epsilon = 0;
  };
  const Operands& found() const { return found_; }

 private:
  int64_t channels() const { return shape_.last(); }
  int64_t rows() const { return shape_.elements() / channels(); }

  // Whether all of a node's operands line up with x's rows and channels.
  bool IsAligned(const Node& node) const {
    const Value output = node.output();
    if (output.elements() == rows()) return true;
    if (output.shape() != shape_) return false;
    for (int position = 0; position < node.input_count(); ++position) {
      const Value input = node.input(position);
      Shape shape = input.shape().Extended(shape_.rank());
      shape[shape.rank() - 1] = channels();
      if (!input.is_constant() && shape != shape_) return false;
    }
    return true;
  }

  int SkipReshapes(int tensor) {
    if (editor_.value(tensor).elements() != rows()) return tensor;
    for (const int source = BeforeReshapes(editor_, tensor); tensor != source;) {
      tensor = InputOf(*nodes_.emplace_back(editor_.Producer(tensor)));
    }
    return tensor;
  }

  // Whether an op of kind `code` gives the tensor and passes `test`. If not, nothing is noted.
  bool Is(int tensor, int code, absl::FunctionRef<bool(const Node&)> test,
          TfLiteFusedActivation activation = kTfLiteActNone) {
    Node* node = editor_.Producer(BeforeReshapes(editor_, tensor));
    if (node == nullptr || node->code() != code) return false;
    const size_t noted = nodes_.size();
    const Operands before = found_;
    if (SkipReshapes(tensor) == OutputOf(*node) && ActivationOf(*node) == activation &&
        IsAligned(*node) && test(*node)) {
      nodes_.push_back(node);
      return true;
    }
    nodes_.resize(noted);
    found_ = before;
    return false;
  }

  bool Unary(int tensor, int code, Test test) {
    return Is(tensor, code, [&](const Node& node) { return test(InputOf(node)); });
  }
  bool Binary(int tensor, int code, Test left, Test right) {
    return Is(tensor, code,
              [&](const Node& node) { return left(InputOf(node, 0)) && right(InputOf(node, 1)); });
  }
  // With the operands in either order.
  bool Either(int tensor, int code, Test one, Test other) {
    return Binary(tensor, code, one, other) || Is(tensor, code, [&](const Node& node) {
             return one(InputOf(node, 1)) && other(InputOf(node, 0));
           });
  }

  bool Equals(int tensor, double expected) const {
    const std::optional<float> scalar = ScalarOf(editor_.value(tensor));
    return scalar && std::abs(*scalar - expected) <= 0x1p-23 * std::abs(expected);
  }
  bool IsPower(int tensor, Test base, double exponent) {
    return Binary(tensor, kTfLiteBuiltinPow, base, [&](int t) { return Equals(t, exponent); });
  }
  bool IsSquare(int tensor, Test base) {
    return Unary(tensor, kTfLiteBuiltinSquare, base) ||
           Binary(tensor, kTfLiteBuiltinMul, base, base) || IsPower(tensor, base, 2);
  }

  bool IsReduction(int tensor, int code, Test operand) {
    return Is(tensor, code, [&](const Node& node) {
      const std::vector<int64_t> axes = IntegersOf(node.input(1));
      const auto is_last = [this](int64_t axis) { return axis == -1 || axis == shape_.rank() - 1; };
      return node.input(0).shape() == shape_ && node.output().elements() == rows() &&
             std::any_of(axes.begin(), axes.end(), is_last) && operand(InputOf(node));
    });
  }
  bool IsAverage(int tensor, Test operand) {
    const auto sum = [&](int t) { return IsReduction(t, kTfLiteBuiltinSum, operand); };
    const auto count = static_cast<double>(channels());
    return IsReduction(tensor, kTfLiteBuiltinMean, operand) ||
           Either(
               tensor, kTfLiteBuiltinMul, [&](int t) { return Equals(t, 1 / count); }, sum) ||
           Binary(tensor, kTfLiteBuiltinDiv, sum, [&](int t) { return Equals(t, count); });
  }

  bool IsX(int tensor) {
    const Value value = editor_.value(tensor);
    if (found_.x == kOmitted && !value.is_constant() && value.shape() == shape_) found_.x = tensor;
    return tensor == found_.x;
  }
  bool IsMean(int tensor) {
    return IsAverage(tensor, [&](int t) { return IsX(t); });
  }
  bool IsCentred(int tensor) {
    return Binary(
        tensor, kTfLiteBuiltinSub, [&](int t) { return IsX(t); }, [&](int t) { return IsMean(t); });
  }

  bool IsVariance(int tensor) {
    const auto x = [&](int t) { return IsX(t); };
    if (!subtracts_mean_) return IsAverage(tensor, [&](int t) { return IsSquare(t, x); });
    const auto mean = [&](int t) { return IsMean(t); };
    const auto squared_distance = [&](int t) {
      return Either(t, kTfLiteBuiltinSquaredDifference, x, mean) ||
             IsSquare(t, [&](int base) { return IsCentred(base); });
    };
    // The mean of the squares less the square of the mean, which rounding can make negative.
    const auto by_moments = [&](const Node& node) {
      return IsAverage(InputOf(node, 0), [&](int t) { return IsSquare(t, x); }) &&
             IsSquare(InputOf(node, 1), mean);
    };
    // Keras also subtracts the square of the mean of the distances, which is zero but for rounding.
    const auto corrected = [&](const Node& node) {
      const auto residue = [&](int t) { return IsAverage(t, [&](int d) { return IsCentred(d); }); };
      return IsAverage(InputOf(node, 0), squared_distance) && IsSquare(InputOf(node, 1), residue);
    };
    const auto is_either = [&](const Node& node) { return by_moments(node) || corrected(node); };
    const auto difference = [&](int t) {
      return Is(t, kTfLiteBuiltinSub, is_either) ||
             Is(t, kTfLiteBuiltinSub, is_either, kTfLiteActRelu);
    };
    return IsAverage(tensor, squared_distance) || difference(tensor) ||
           Unary(tensor, kTfLiteBuiltinRelu, difference) ||
           Either(tensor, kTfLiteBuiltinMaximum, [&](int t) { return Equals(t, 0); }, difference);
  }

  bool IsVarianceAndEpsilon(int tensor) {
    const auto epsilon = [&](int t) {
      found_.epsilon = ScalarOf(editor_.value(t)).value_or(-1);
      return found_.epsilon >= 0;
    };
    return Either(tensor, kTfLiteBuiltinAdd, epsilon, [&](int t) { return IsVariance(t); });
  }
  bool IsDeviation(int tensor) {
    const auto variance = [&](int t) { return IsVarianceAndEpsilon(t); };
    return Unary(tensor, kTfLiteBuiltinSqrt, variance) || IsPower(tensor, variance, 0.5);
  }
  bool IsInverseDeviation(int tensor) {
    const auto variance = [&](int t) { return IsVarianceAndEpsilon(t); };
    return Unary(tensor, kTfLiteBuiltinRsqrt, variance) || IsPower(tensor, variance, -0.5) ||
           Binary(
               tensor, kTfLiteBuiltinDiv, [&](int t) { return Equals(t, 1); },
               [&](int t) { return IsDeviation(t); });
  }

  bool IsVector(int tensor, int& slot) const {
    const Value value = editor_.value(tensor);
    slot = tensor;
    return IsPerChannel(value, channels()) && value.elements() == channels();
  }

  // The first call finds the scale, and later ones must meet the same.
  bool IsScale(int tensor) {
    if (found_.scale != kOmitted) return SkipReshapes(tensor) == found_.scale;
    const bool has_gamma = editor_.value(tensor).elements() != rows();
    if (has_gamma ? !Either(
                        tensor, kTfLiteBuiltinMul, [&](int t) { return IsVector(t, found_.gamma); },
                        [&](int t) { return IsInverseDeviation(t); })
                  : !IsInverseDeviation(tensor)) {
      return false;
    }
    found_.scale = BeforeReshapes(editor_, tensor);
    return true;
  }

  bool IsScaledMean(int tensor, bool negated) {
    const auto mean = [&](int t) { return IsMean(t); };
    return Either(
        tensor, kTfLiteBuiltinMul, [&](int t) { return IsScale(t); },
        [&](int t) { return negated ? IsNegative(t, mean) : mean(t); });
  }
  bool IsNegative(int tensor, Test operand) {
    return Unary(tensor, kTfLiteBuiltinNeg, operand) ||
           Binary(tensor, kTfLiteBuiltinSub, [&](int t) { return Equals(t, 0); }, operand);
  }
  bool IsShift(int tensor) {
    const auto beta = [&](int t) { return IsVector(t, found_.beta); };
    const auto product = [&](int t) { return IsScaledMean(t, false); };
    const auto negative = [&](int t) { return IsScaledMean(t, true) || IsNegative(t, product); };
    // With as many rows as channels, only its shape tells a beta from a value for each row.
    return negative(tensor) || (editor_.value(tensor).shape() == shape_ &&
                                (Binary(tensor, kTfLiteBuiltinSub, beta, product) ||
                                 Either(tensor, kTfLiteBuiltinAdd, beta, negative)));
  }

  const Editor& editor_;
  const Shape shape_;
  absl::InlinedVector<Node*, 32> nodes_;
  Operands found_;
  bool subtracts_mean_ = true;
};

// Whether a node reads the result of arithmetic or of a root, as the end of every spelling does.
bool FollowsArithmetic(const Editor& editor, const Node& node) {
  const auto is_arithmetic = [&editor](int tensor) {
    const Node* producer = editor.Producer(BeforeReshapes(editor, tensor));
    return producer != nullptr && (IsBinary(*producer) || producer->code() == kTfLiteBuiltinRsqrt ||
                                   producer->code() == kTfLiteBuiltinSqrt);
  };
  return is_arithmetic(InputOf(node, 0)) || is_arithmetic(InputOf(node, 1));
}

}  // namespace

void FuseLayerNorm(Editor& editor, Node& node) {
  if (!editor.options().fuse || !IsBinary(node) || !FollowsArithmetic(editor, node) ||
      !IsFloat(node.output()) || node.output().shape().last() < 2) {
    return;
  }
  Match match(editor, node);
  const int output = OutputOf(node);
  if (!(match.IsNormalised(output) || match.IsRmsNormalised(output)) || !match.IsClosed(output)) {
    return;
  }
  const auto as_vector = [&](int constant) {
    return constant == kOmitted ? constant
                                : Reshaped(editor, constant, {node.output().shape().last()});
  };
  const Match::Operands& found = match.found();
  editor.Become(node, Fusion::kLayerNorm, {found.x, as_vector(found.gamma), as_vector(found.beta)});
  editor.SetOptions(node, LayerNormOptions{found.epsilon, match.subtracts_mean()});
}

void SpellOutLayerNorm(Editor& editor, Node& node) {
  if (node.fusion() != Fusion::kLayerNorm) return;
  const Shape shape = node.output().shape();
  Shape column = shape;
  column[shape.rank() - 1] = 1;
  const int x = InputOf(node, 0);
  const int gamma = InputOf(node, 1);
  const int beta = InputOf(node, 2);
  const auto add = [&](int code, std::vector<int> inputs, const Shape& result,
                       bool is_last = false) {
    const int output = is_last ? OutputOf(node) : editor.NewTensor(node.output(), result);
    Node& part = editor.AddPart(node, code, std::move(inputs), output);
    if (code == kTfLiteBuiltinMean) editor.SetOptions(part, TfLiteReducerParams{true});
    if (code == kTfLiteBuiltinAdd) editor.SetOptions(part, TfLiteAddParams{});
    if (code == kTfLiteBuiltinSub) editor.SetOptions(part, TfLiteSubParams{});
    if (code == kTfLiteBuiltinMul) editor.SetOptions(part, TfLiteMulParams{});
    return output;
  };
  const int axis = editor.NewIntegers({shape.rank() - 1});
  const auto& options = node.options<LayerNormOptions>();
  const int epsilon = NewScalar(editor, options.epsilon);
  const int mean = options.subtracts_mean ? add(kTfLiteBuiltinMean, {x, axis}, column) : kOmitted;
  int scale = options.subtracts_mean ? add(kTfLiteBuiltinSquaredDifference, {x, mean}, shape)
                                     : add(kTfLiteBuiltinMul, {x, x}, shape);
  scale = add(kTfLiteBuiltinMean, {scale, axis}, column);
  scale = add(kTfLiteBuiltinAdd, {scale, epsilon}, column);
  scale = add(kTfLiteBuiltinRsqrt, {scale}, column);
  int result = options.subtracts_mean ? add(kTfLiteBuiltinSub, {x, mean}, shape) : x;
  result = add(kTfLiteBuiltinMul, {result, scale}, shape, gamma == kOmitted && beta == kOmitted);
  if (gamma != kOmitted) result = add(kTfLiteBuiltinMul, {result, gamma}, shape, beta == kOmitted);
  if (beta != kOmitted) add(kTfLiteBuiltinAdd, {result, beta}, shape, true);
}

}  // namespace gearbox::graph
