#include <limits>
#include <utility>

#include "delegates/graph/rewrites/rules.h"

namespace gearbox::graph {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

bool KeepsValues(const Node& node) {
  return !node.output().is_per_channel() && SameTypeAndQuantization(node.input(0), node.output());
}

}  // namespace

std::optional<float> ScalarOf(Value value) {
  if (!IsFloatConstant(value) || value.elements() != 1) return std::nullopt;
  float scalar = 0;
  value.ReadConstant(&scalar);
  return scalar;
}

bool IsPerChannel(Value value, int64_t channels) {
  if (!value.present() || !value.is_constant()) return false;
  return value.elements() == 1 ||
         (value.elements() == channels && value.dim(value.rank() - 1) == channels);
}

std::vector<int64_t> IntegersOf(Value value) {
  return value.Integers().value_or(std::vector<int64_t>());
}

bool IsReshape(const Node* node) {
  return node != nullptr &&
         (node->code() == kTfLiteBuiltinReshape || node->code() == kTfLiteBuiltinSqueeze ||
          node->code() == kTfLiteBuiltinExpandDims) &&
         KeepsValues(*node);
}

bool IsTranspose(const Node* node) {
  return node != nullptr && node->code() == kTfLiteBuiltinTranspose && KeepsValues(*node) &&
         static_cast<int>(IntegersOf(node->input(1)).size()) == node->output().rank();
}

bool IsSlice(const Node* node) {
  return node != nullptr && node->code() == kTfLiteBuiltinSlice && KeepsValues(*node) &&
         static_cast<int>(IntegersOf(node->input(1)).size()) == node->output().rank();
}

std::vector<int64_t> OrderOf(const Node& transpose) {
  std::vector<int64_t> order = IntegersOf(transpose.input(1));
  for (int64_t& axis : order) axis += axis < 0 ? static_cast<int64_t>(order.size()) : 0;
  return order;
}

int BeforeReshapes(const Editor& editor, int tensor) {
  constexpr int kMostReshapes = 4;
  for (int step = 0; step < kMostReshapes && IsReshape(editor.Producer(tensor)); ++step) {
    tensor = InputOf(*editor.Producer(tensor));
  }
  return tensor;
}

bool IsUnary(const Node& node) {
  switch (node.code()) {
    case kTfLiteBuiltinAbs:
    case kTfLiteBuiltinElu:
    case kTfLiteBuiltinExp:
    case kTfLiteBuiltinGelu:
    case kTfLiteBuiltinHardSwish:
    case kTfLiteBuiltinLeakyRelu:
    case kTfLiteBuiltinLog:
    case kTfLiteBuiltinLogistic:
    case kTfLiteBuiltinNeg:
    case kTfLiteBuiltinRsqrt:
    case kTfLiteBuiltinSqrt:
    case kTfLiteBuiltinSquare:
    case kTfLiteBuiltinTanh:
      return true;
    default:
      return node.fusion() == Fusion::kSwish || ClampRange(node).has_value();
  }
}

bool IsBinary(const Node& node) {
  switch (node.code()) {
    case kTfLiteBuiltinAdd:
    case kTfLiteBuiltinDiv:
    case kTfLiteBuiltinMaximum:
    case kTfLiteBuiltinMinimum:
    case kTfLiteBuiltinMul:
    case kTfLiteBuiltinPow:
    case kTfLiteBuiltinSquaredDifference:
    case kTfLiteBuiltinSub:
      return true;
    default:
      return false;
  }
}

bool SetActivation(Editor& editor, Node& node, TfLiteFusedActivation activation) {
  return VisitOptions(node, [&](auto options) {
    if (std::exchange(options.activation, activation) != activation) {
      editor.SetOptions(node, options);
    }
    return true;
  });
}

std::optional<Range> RangeOf(TfLiteFusedActivation activation) {
  switch (activation) {
    case kTfLiteActNone:
      return Range{-kInfinity, kInfinity};
    case kTfLiteActRelu:
      return Range{0, kInfinity};
    case kTfLiteActRelu6:
      return Range{0, 6};
    case kTfLiteActReluN1To1:
      return Range{-1, 1};
    default:
      return std::nullopt;
  }
}

std::optional<Range> ClampRange(const Node& node) {
  switch (node.code()) {
    case kTfLiteBuiltinRelu:
      return RangeOf(kTfLiteActRelu);
    case kTfLiteBuiltinRelu6:
      return RangeOf(kTfLiteActRelu6);
    case kTfLiteBuiltinReluN1To1:
      return RangeOf(kTfLiteActReluN1To1);
    case kTfLiteBuiltinRelu0To1:
      return Range{0, 1};
    default:
      return std::nullopt;
  }
}

}  // namespace gearbox::graph
