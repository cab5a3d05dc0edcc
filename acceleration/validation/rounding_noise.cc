#include "acceleration/validation/rounding_noise.h"

#include <algorithm>
#include <cmath>

#include "acceleration/validation/graph_analysis.h"
#include "base/unaligned.h"
#include "runtime/c/builtin_ops.h"

namespace gearbox {
namespace {

// Sums in another order lose a few bits more than one rounding does.
constexpr double kSingleError = 0x1p-18;
constexpr double kHalfError = 0x1p-9;
// Two back ends whose inputs have drifted apart round differently one time in six.
constexpr double kShareOfStepsMoved = 0.25;
constexpr double kHybridSteps = 127;
// In steps: half of one on each of two back ends, added as noise adds.
constexpr double kHybridRounding = 0.75;
// Reading all weights would take far longer than the run.
constexpr int64_t kWeightsSampled = 8192;

Numbers NumbersOf(const TfLiteTensor& tensor) {
  return {tensor.type, tensor.data.raw, tensor.bytes};
}

// Numbers' interface with no call for each value, for the type that nearly all tensors have.
struct Floats {
  explicit Floats(const Numbers& numbers)
      : data(const_cast<char*>(numbers.data())), count(numbers.size()) {}

  int64_t size() const { return count; }
  double Get(int64_t index) const { return LoadElement<float>(data, index); }
  void Set(int64_t index, double x) const { StoreElement(data, index, static_cast<float>(x)); }

  char* data;
  int64_t count;
};

template <typename Function>
auto Visit(const Numbers& numbers, Function function) {
  return numbers.type() == kTfLiteFloat32 ? function(Floats(numbers)) : function(numbers);
}

struct Sizes {
  double largest = 0;
  double root_mean_square = 0;
};

// Of every `stride`th value.
Sizes SizesOf(const Numbers& numbers, int64_t stride = 1) {
  return Visit(numbers, [stride](const auto& values) {
    Sizes sizes;
    double squares = 0;
    double count = 0;
    for (int64_t i = 0; i < values.size(); i += stride, ++count) {
      const double value = values.Get(i);
      sizes.largest = std::max(sizes.largest, std::abs(value));
      squares += value * value;
    }
    if (squares > 0) sizes.root_mean_square = std::sqrt(squares / count);
    return sizes;
  });
}

// The length of the weights behind one output, at the largest scale. 0 if it is not known.
double GainOfWeights(TensorView weights, TensorView output) {
  if (!weights.present() || !weights.is_quantized() || output.elements() == 0) return 0;
  const Numbers numbers = NumbersOf(*weights.raw());
  const double stored =
      weights.type() == kTfLiteInt8
          ? SizesOf(numbers, (numbers.size() / kWeightsSampled) | 1).root_mean_square
          : std::ldexp(1, BitsPerElement(weights.type()) - 2);
  const double depth =
      static_cast<double>(weights.elements()) / static_cast<double>(output.shape().last());
  return *std::max_element(weights.scales().begin(), weights.scales().end()) * stored *
         std::sqrt(depth);
}

// A hybrid op's input may or may not be rounded to 8 bits, and that error grows as the input does.
double HybridError(TensorView input, TensorView weights, TensorView output) {
  if (!input.present()) return 0;
  const Sizes in = SizesOf(NumbersOf(*input.raw()));
  if (in.root_mean_square == 0) return 0;
  const double seen_gain = SizesOf(NumbersOf(*output.raw())).root_mean_square / in.root_mean_square;
  const double gain = GainOfWeights(weights, output);
  const double error = kHybridRounding * in.largest / kHybridSteps * (gain > 0 ? gain : seen_gain);
  return std::isfinite(error) ? error : 0;
}

bool IsWritable(TfLiteTensor& tensor) { return !TensorView(&tensor).is_known_early(); }

}  // namespace

void RoundingNoise::OnNodeTimed(int subgraph, int node_index,
                                std::chrono::nanoseconds /*duration*/) {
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
      const auto input = [&, inputs = AsSpan(node.inputs)](size_t position) {
        return TensorView(position < inputs.size() ? cpu_.tensor(subgraph, inputs[position])
                                                   : nullptr);
      };
      const TensorView data = input(code == kTfLiteBuiltinTransposeConv ? 2 : 0);
      DisturbFloats(NumbersOf(*output), 0, HybridError(data, input(1), TensorView(output)));
    }
    Disturb(*output);
  }
}

void RoundingNoise::Disturb(TfLiteTensor& tensor) {
  const Numbers numbers = NumbersOf(tensor);
  if (numbers.is_float()) {
    Round(numbers);
  } else if (TensorView(&tensor).is_quantized()) {
    DisturbSteps(numbers);
  }
}

absl::Status RoundingNoise::WriteInput(TensorCopy values, TfLiteTensor& input) {
  if (IsWritable(input) && values.numbers().is_float()) Round(values.numbers());
  return values.WriteTo(input);
}

void RoundingNoise::Round(const Numbers& floats) {
  const bool is_half = precision_ != Precision::kSingle || floats.type() == kTfLiteFloat16;
  DisturbFloats(floats, is_half ? kHalfError : kSingleError, 0);
}

void RoundingNoise::DisturbSteps(const Numbers& numbers) {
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

void RoundingNoise::DisturbFloats(const Numbers& numbers, double relative, double absolute) {
  // The generator is a copy, which stores to the tensor cannot touch.
  random_ =
      Visit(numbers, [=, reach = static_cast<double>(strength_), first = random_](auto values) {
        Random random = first;
        for (int64_t i = 0; i < values.size(); ++i) {
          const double value = values.Get(i);
          if (value == 0 || !std::isfinite(value)) continue;
          const double moved =
              value + random.Between(-reach, reach) * (relative * std::abs(value) + absolute);
          // What passed a RELU must not turn negative, or a square root after it would give NaN.
          values.Set(i, std::copysign(moved, value));
        }
        return random;
      });
}

}  // namespace gearbox
