#include "acceleration/validation/jitter.h"

#include <algorithm>
#include <cmath>

#include "acceleration/validation/survey.h"
#include "runtime/c/builtin_ops.h"

namespace gearbox {
namespace {

// Sums in another order lose a few bits more than one rounding does.
constexpr double kSingleError = 0x1p-18;
constexpr double kHalfError = 0x1p-9;
// Two back ends whose inputs have drifted apart round differently one time in six.
constexpr double kShareOfStepsMoved = 0.25;
constexpr double kHybridSteps = 127;

Numbers NumbersOf(const TfLiteTensor& tensor) {
  return {tensor.type, tensor.data.raw, tensor.bytes};
}

struct Sizes {
  double largest = 0;
  double root_mean_square = 0;
};

Sizes SizesOf(const Numbers& numbers) {
  Sizes sizes;
  double squares = 0;
  for (int64_t i = 0; i < numbers.size(); ++i) {
    const double value = numbers.Get(i);
    sizes.largest = std::max(sizes.largest, std::abs(value));
    squares += value * value;
  }
  if (squares > 0)
    sizes.root_mean_square = std::sqrt(squares / static_cast<double>(numbers.size()));
  return sizes;
}

// A hybrid op's input may or may not be rounded to 8 bits. The output then has the same share of
// noise as the input.
double HybridError(const TfLiteTensor* input, const TfLiteTensor& output) {
  if (input == nullptr) return 0;
  const Sizes in = SizesOf(NumbersOf(*input));
  const double error = SizesOf(NumbersOf(output)).root_mean_square * in.largest /
                       (kHybridSteps * in.root_mean_square);
  return std::isfinite(error) ? error * 0.75 : 0;
}

bool IsWritable(TfLiteTensor& tensor) { return !TensorView(&tensor).is_known_early(); }

}  // namespace

void Jitter::OnNodeTimed(int subgraph, int node_index, std::chrono::nanoseconds /*duration*/) {
  const auto& [node, registration] = *cpu_.node_and_registration(subgraph, node_index);
  const int code = registration.builtin_code;
  // These are exact.
  if (OnlyMovesValues(code) || code == kTfLiteBuiltinDequantize || code == kTfLiteBuiltinCast)
    return;
  const bool is_hybrid = IsHybrid(cpu_, subgraph, node_index);
  for (const int index : AsSpan(node.outputs)) {
    TfLiteTensor* output = cpu_.tensor(subgraph, index);
    if (output == nullptr || !IsWritable(*output)) continue;
    if (is_hybrid) {
      const int data = node.inputs->data[code == kTfLiteBuiltinTransposeConv ? 2 : 0];
      DisturbFloats(NumbersOf(*output), 0, HybridError(cpu_.tensor(subgraph, data), *output));
    }
    Disturb(*output);
  }
}

void Jitter::Disturb(TfLiteTensor& tensor) {
  const Numbers numbers = NumbersOf(tensor);
  if (numbers.is_float()) {
    const bool is_half = precision_ == Precision::kHalf || tensor.type == kTfLiteFloat16;
    DisturbFloats(numbers, is_half ? kHalfError : kSingleError, 0);
  } else if (TensorView(&tensor).is_quantized()) {
    DisturbSteps(numbers);
  }
}

void Jitter::DisturbInput(TfLiteTensor& tensor) {
  if (IsWritable(tensor) && NumbersOf(tensor).is_float()) Disturb(tensor);
}

void Jitter::DisturbSteps(const Numbers& numbers) {
  const double share = kShareOfStepsMoved * strength_;
  for (int64_t i = 0; i < numbers.size(); ++i) {
    const double draw = random_.Between(-1, 1);
    if (std::abs(draw) >= share) continue;
    const double value = numbers.Get(i);
    // A value at the end of the range was most likely clamped there, on any back end.
    if (value > numbers.lowest() && value < numbers.highest()) {
      numbers.Set(i, value + (draw < 0 ? -1 : 1));
    }
  }
}

void Jitter::DisturbFloats(const Numbers& numbers, double relative, double absolute) {
  for (int64_t i = 0; i < numbers.size(); ++i) {
    const double value = numbers.Get(i);
    if (value == 0 || !std::isfinite(value)) continue;
    const double moved =
        value + random_.Between(-strength_, strength_) * (relative * std::abs(value) + absolute);
    // What passed a RELU must not turn negative, or a square root after it would give NaN.
    numbers.Set(i, value > 0 ? std::abs(moved) : -std::abs(moved));
  }
}

}  // namespace gearbox
