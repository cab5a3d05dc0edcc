// Ops that draw random numbers. A seeded op gives the same stream as in TFLite.
//
// The generator is counter-based: each block of 128 random bits is a function of the key and a
// position. A node's whole state is therefore that position, and skipping ahead is one addition.
// MULTINOMIAL sums the classes' weights, and finds each draw among the running totals by binary
// search.

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <limits>

#include "base/math_constants.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/math/philox.h"

namespace gearbox::kernels {
namespace {

// Both are in [0, 1).
float UnitFloat(uint32_t bits) { return static_cast<float>(bits & 0x7FFFFF) * 0x1p-23F; }
double UnitDouble(uint32_t high, uint32_t low) {
  return static_cast<double>(uint64_t{high & 0xFFFFF} << 32 | low) * 0x1p-52;
}

std::array<float, 4> Uniform(const Philox::Block& bits) {
  return {UnitFloat(bits[0]), UnitFloat(bits[1]), UnitFloat(bits[2]), UnitFloat(bits[3])};
}

// By the Box-Muller transform.
std::array<float, 4> Normal(const Philox::Block& bits) {
  std::array<float, 4> values = Uniform(bits);
  for (size_t i = 0; i < values.size(); i += 2) {
    const float radius = std::sqrt(-2 * std::log(std::max(values[i], 1e-7F)));
    const auto angle = static_cast<float>(2 * kPi * values[i + 1]);
    values[i] = radius * std::sin(angle);
    values[i + 1] = radius * std::cos(angle);
  }
  return values;
}

class RandomKernel : public Kernel {
 protected:
  // Without seeds, each node of each interpreter gets its own stream.
  void Seed(const Op& op) {
    const auto& options = op.options<TfLiteRandomParams>();
    generator_ = {static_cast<uint64_t>(options.seed), static_cast<uint64_t>(options.seed2)};
    if (options.seed == 0 && options.seed2 == 0) {
      generator_.key = std::chrono::system_clock::now().time_since_epoch().count();
      generator_.stream = reinterpret_cast<uintptr_t>(this);
    }
  }

  Philox generator_;
};

template <std::array<float, 4> (*kDistribution)(const Philox::Block&)>
class RandomFillKernel : public RandomKernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    Seed(op);
    return CheckType("the output", op.output(), {kTfLiteFloat32});
  }

  absl::Status Prepare(Op& op) override {
    if (!op.CanRead({0})) return op.DeferShapes();
    GEARBOX_ASSIGN_OR_RETURN(const Shape shape, ReadShape("the shape", op.input(0)));
    return op.SetOutputShape(shape);
  }

  absl::Status Invoke(Op& op) override {
    auto* output = op.output().data<float>();
    for (int64_t first = 0, count = op.output().elements(); first < count; first += 4) {
      const std::array<float, 4> values = kDistribution(generator_.Next());
      std::copy_n(values.begin(), std::min<int64_t>(4, count - first), output + first);
    }
    return absl::OkStatus();
  }
};

// Writes running totals of the classes' weights. A logit that is not finite weighs nothing.
void AddUpWeights(const float* logits, int64_t classes, double* totals) {
  float highest = std::numeric_limits<float>::lowest();
  for (int64_t i = 0; i < classes; ++i) {
    if (std::isfinite(logits[i])) highest = std::max(highest, logits[i]);
  }
  double total = 0;
  for (int64_t i = 0; i < classes; ++i) {
    if (std::isfinite(logits[i])) total += std::exp(double{logits[i]} - highest);
    totals[i] = total;
  }
}

class MultinomialKernel : public RandomKernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    Seed(op);
    GEARBOX_RETURN_IF_ERROR(CheckIndexInputs(op, {1}));
    return CheckType("the output", op.output(), kIndexTypes);
  }

  absl::Status Prepare(Op& op) override {
    const TensorView logits = op.input(0);
    GEARBOX_RETURN_IF_ERROR(CheckRank("the tensor of logits", logits, 2));
    if (logits.dim(1) == 0) return Invalid("there are no classes to draw from");
    if (!op.CanRead({1})) return op.DeferShapes();
    GEARBOX_ASSIGN_OR_RETURN(const int64_t samples, ReadValue("the sample count", op.input(1)));
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape({logits.dim(0), samples}));
    return op.RequestScratch(logits.dim(1) * int64_t{sizeof(double)});
  }

  absl::Status Invoke(Op& op) override {
    const int64_t rows = op.output().dim(0);
    const int64_t samples = op.output().dim(1);
    const int64_t classes = op.input(0).dim(1);
    auto* totals = op.scratch<double>();
    // Each run draws from its own stretch of the stream, as long as TFLite reserves.
    Philox stretch = generator_;
    generator_.position += rows * ((samples + 3) / 4 * 4) * 512;
    Philox::Block bits{};
    for (int64_t i = 0; i < rows * samples; ++i) {
      if (i % samples == 0) {
        AddUpWeights(op.input(0).data<float>() + i / samples * classes, classes, totals);
      }
      if (i % 2 == 0) bits = stretch.Next();
      const double point = UnitDouble(bits[i % 2 * 2], bits[i % 2 * 2 + 1]) * totals[classes - 1];
      WriteIndex(op.output(), i, std::upper_bound(totals, totals + classes, point) - totals);
    }
    return absl::OkStatus();
  }
};

constexpr Signature kRandom = Signature().With(Signature::kOptions | Signature::kSideEffects);

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(RANDOM_UNIFORM, kRandom.Types(kIndexTypes), RandomFillKernel<Uniform>)
GEARBOX_KERNEL(RANDOM_STANDARD_NORMAL, kRandom.Types(kIndexTypes), RandomFillKernel<Normal>)
GEARBOX_KERNEL(MULTINOMIAL, kRandom.Inputs(2).Types({kTfLiteFloat32}), MultinomialKernel)
