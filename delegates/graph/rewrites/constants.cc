// Constants that follow from other constants. None is computed until a back end reads it.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "delegates/graph/rewrites/rules.h"
#include "delegates/graph/strided_view.h"

namespace gearbox::graph {
namespace {

// Begins a recipe, where others have the code of an op.
enum Recipe { kScalar = -1, kView = -2 };

// A broadcast may make a constant this large, or as large as its operands together.
constexpr int64_t kSmallConstant = 4096;
constexpr int64_t kMostSlices = 16;

std::optional<double> Apply(int code, double a, double b) {
  switch (code) {
    case kTfLiteBuiltinAbs:
      return std::abs(a);
    case kTfLiteBuiltinAdd:
      return a + b;
    case kTfLiteBuiltinDiv:
      return a / b;
    case kTfLiteBuiltinExp:
      return std::exp(a);
    case kTfLiteBuiltinLog:
      return std::log(a);
    case kTfLiteBuiltinLogistic:
      return 1 / (1 + std::exp(-a));
    case kTfLiteBuiltinMaximum:
      return std::max(a, b);
    case kTfLiteBuiltinMinimum:
      return std::min(a, b);
    case kTfLiteBuiltinMul:
      return a * b;
    case kTfLiteBuiltinNeg:
      return -a;
    case kTfLiteBuiltinPow:
      return std::pow(a, b);
    case kTfLiteBuiltinRsqrt:
      return 1 / std::sqrt(a);
    case kTfLiteBuiltinSqrt:
      return std::sqrt(a);
    case kTfLiteBuiltinSquare:
      return a * a;
    case kTfLiteBuiltinSquaredDifference:
      return (a - b) * (a - b);
    case kTfLiteBuiltinSub:
      return a - b;
    case kTfLiteBuiltinTanh:
      return std::tanh(a);
    default:
      return std::nullopt;
  }
}

// An op on single elements. It outlives its node.
struct Function {
  explicit Function(const Node& node)
      : code(node.code()), range(ClampRange(node).value_or(*RangeOf(ActivationOf(node)))) {}
  explicit Function(int op) : code(op), range(*RangeOf(kTfLiteActNone)) {}

  double operator()(double a, double b) const {
    return std::clamp<double>(Apply(code, a, b).value_or(a), range.low, range.high);
  }

  int code;
  Range range;
};

int64_t BitsOf(float value) {
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  return bits;
}

std::vector<float> ReadFloats(Value constant) {
  std::vector<float> values(constant.elements());
  constant.ReadConstant(values.data());
  return values;
}

void ReadThrough(Value constant, const StridedView& view, float* result) {
  if (const void* stored = constant.stored_data()) {
    view.Gather(static_cast<const float*>(stored), result);
  } else {
    view.Gather(ReadFloats(constant).data(), result);
  }
}

void ReadBroadcast(Value constant, const Shape& shape, float* result) {
  if (constant.elements() == shape.elements()) return constant.ReadConstant(result);
  ReadThrough(constant, StridedView::Broadcast(constant.shape(), shape), result);
}

// Multiplies `values` by the `factors` that the loops visit, and returns the end of the values.
float* Multiply(absl::Span<const StridedView::Loop> loops, const float* factors, float* values) {
  const StridedView::Loop loop = loops.empty() ? StridedView::Loop{1, 0} : loops[0];
  if (loops.size() > 1) {
    for (int64_t index = 0; index < loop.count; ++index) {
      values = Multiply(loops.subspan(1), factors + index * loop.stride, values);
    }
    return values;
  }
  const float factor = *factors;
  for (int64_t index = 0; index < loop.count; ++index) {
    values[index] *= loop.stride == 0 ? factor : factors[index];
  }
  return values + loop.count;
}

void Compute(const Function& function, Value a, Value b, const Shape& shape, float* result) {
  ReadBroadcast(a, shape, result);
  // This one scales whole filters, on the way to a first result.
  if (function.code == kTfLiteBuiltinMul && std::isinf(function.range.low)) {
    Multiply(StridedView::Broadcast(b.shape(), shape).loops(), ReadFloats(b).data(), result);
    return;
  }
  std::vector<float> second(shape.elements());
  if (b.present()) ReadBroadcast(b, shape, second.data());
  for (size_t index = 0; index < second.size(); ++index) {
    result[index] = static_cast<float>(function(result[index], second[index]));
  }
}

int Computed(Editor& editor, const Function& function, int a, int b, const Shape& shape) {
  return editor.NewConstant(
      shape, {a, b}, {function.code, BitsOf(function.range.low), BitsOf(function.range.high)},
      [&graph = editor.graph(), function, a, b, shape](float* result) {
        Compute(function, graph.value(a), graph.value(b), shape, result);
      });
}

int Viewed(Editor& editor, int constant, const StridedView& view, const Shape& shape) {
  std::vector<int64_t> recipe = {kView, view.offset()};
  for (const StridedView::Loop loop : view.loops()) {
    recipe.insert(recipe.end(), {loop.count, loop.stride});
  }
  return editor.NewConstant(shape, {constant}, recipe,
                            [&graph = editor.graph(), constant, view](float* result) {
                              ReadThrough(graph.value(constant), view, result);
                            });
}

int Concatenated(Editor& editor, const Node& node) {
  const Shape shape = node.output().shape();
  const int axis = node.options<TfLiteConcatenationParams>().axis;
  const int64_t rows = shape.Product(0, axis < 0 ? axis + shape.rank() : axis);
  const auto compute = [&graph = editor.graph(), pieces = node.input_indices(), rows,
                        pitch = shape.elements() / rows](float* result) {
    for (const int piece : pieces) {
      const std::vector<float> values = ReadFloats(graph.value(piece));
      const int64_t width = static_cast<int64_t>(values.size()) / rows;
      for (int64_t row = 0; row < rows; ++row) {
        std::copy_n(values.begin() + row * width, width, result + row * pitch);
      }
      result += width;
    }
  };
  return editor.NewConstant(shape, node.input_indices(), {node.code(), rows}, compute);
}

// The constant that a node gives, or kOmitted. Its inputs are constants.
int Folded(Editor& editor, const Node& node) {
  const Value input = node.input(0);
  const Shape shape = node.output().shape();
  if (IsReshape(&node)) return Reshaped(editor, input.index(), shape);
  if (IsTranspose(&node)) return Transposed(editor, input.index(), OrderOf(node));
  if (IsSlice(&node)) {
    // Each read of the slice would unpack the whole.
    if (input.stored_data() == nullptr &&
        input.elements() > std::max(kSmallConstant, kMostSlices * shape.elements())) {
      return kOmitted;
    }
    StridedView view(input.elements());
    if (!view.Slice(input.shape(), IntegersOf(node.input(1)), shape)) return kOmitted;
    return Viewed(editor, input.index(), view, shape);
  }
  int64_t elements = 0;
  for (int position = 0; position < node.input_count(); ++position) {
    if (!IsFloatConstant(node.input(position))) return kOmitted;
    elements += node.input(position).elements();
  }
  if (node.code() == kTfLiteBuiltinConcatenation &&
      node.options<TfLiteConcatenationParams>().activation == kTfLiteActNone) {
    return Concatenated(editor, node);
  }
  if (!CanEvaluate(node) || shape.elements() > std::max(elements, kSmallConstant)) return kOmitted;
  return Computed(editor, Function(node), input.index(), InputOf(node, 1), shape);
}

}  // namespace

bool CanEvaluate(const Node& node) {
  return (ClampRange(node) || Apply(node.code(), 1, 1)) && RangeOf(ActivationOf(node));
}

double Evaluate(const Node& node, double a, double b) { return Function(node)(a, b); }

int NewScalar(Editor& editor, float value) {
  return editor.NewConstant({}, {}, {kScalar, BitsOf(value)},
                            [value](float* result) { *result = value; });
}

int Reshaped(Editor& editor, int constant, const Shape& shape) {
  if (editor.value(constant).shape() == shape) return constant;
  return editor.NewConstant(shape, {constant}, {kTfLiteBuiltinReshape},
                            [&graph = editor.graph(), constant](float* result) {
                              graph.value(constant).ReadConstant(result);
                            });
}

int Transposed(Editor& editor, int constant, absl::Span<const int64_t> order) {
  const Shape from = editor.value(constant).shape();
  Shape to;
  for (const int64_t axis : order) to.Append(from[static_cast<int>(axis)]);
  StridedView view(from.elements());
  view.Transpose(from, order);
  return Viewed(editor, constant, view, to);
}

int Combined(Editor& editor, int code, int a, int b, const Shape& shape) {
  return Computed(editor, Function(code), a, b, shape);
}

void FoldConstants(Editor& editor, Node& node) {
  if (editor.Producer(InputOf(node)) != nullptr) return;
  if (!IsFloatConstant(node.input(0)) || !IsFloat(node.output()) ||
      editor.IsExported(OutputOf(node)) || !editor.MayDeriveFrom(node.input_indices())) {
    return;
  }
  // Sizes that follow from shapes would leave a back end another constant after each resize.
  for (const int input : node.input_indices()) {
    if (input != kOmitted && !editor.value(input).is_constant()) return;
  }
  const int constant = Folded(editor, node);
  if (constant != kOmitted) editor.Bypass(node, constant);
}

}  // namespace gearbox::graph
