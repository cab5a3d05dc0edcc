// Ops that move between real and quantised values.
//
// Between float and integers, values are converted in runs that share a scale, so one loop serves
// scales per tensor, per channel and per block. Between two integer types the rescaling is in fixed
// point, to round as TFLite does. If both types have 8 bits, the first run makes a table of all 256
// results.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "runtime/c/views/sparse_tensor.h"
#include "runtime/kernels/arrays/converter.h"
#include "runtime/kernels/arrays/elements.h"
#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/arrays/scale_runs.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"
#include "runtime/kernels/framework/quantization.h"

namespace gearbox::kernels {
namespace {

constexpr TypeSet kRequantizedTypes = kQuantizedTypes | TypeSet{kTfLiteInt32};
// DEQUANTIZE only widens these. As in LiteRT, it reads no scale for them.
constexpr TypeSet kStoredFloats = kFloat8Types | TypeSet{kTfLiteFloat16, kTfLiteBFloat16};

Range<int64_t> LimitsOf(TfLiteType type) {
  if (type == kTfLiteUInt8) return {0, 255};
  const int64_t half = int64_t{1} << (BitsPerElement(type) - 1);
  return {-half, half - 1};
}

// Converts `count` values quantised as `input` is to values quantised as `output` is.
void Requantize(TensorView input, TensorView output, const void* from, void* to, int64_t count) {
  const FixedPointMultiplier multiplier(double{input.scale()} / output.scale());
  const Converter reader = Converter::Cast(input.type(), kTfLiteInt64);
  const Converter writer = Converter::Cast(kTfLiteInt64, output.type());
  const Range<int64_t> operand_limits = LimitsOf(kTfLiteInt32);
  const Range<int64_t> limits = LimitsOf(output.type());
  const int64_t from_zero = input.zero_point();
  const int64_t to_zero = output.zero_point();
  Chunk buffer;
  auto* values = static_cast<int64_t*>(buffer.data());
  ForEachChunk(count, [&](int64_t first, int64_t length) {
    reader.Run(from, first, values, 0, length);
    for (int64_t i = 0; i < length; ++i) {
      const auto centred = static_cast<int32_t>(operand_limits.Clamp(values[i] - from_zero));
      values[i] = limits.Clamp(multiplier.Apply(centred) + to_zero);
    }
    writer.Run(values, 0, to, first, length);
  });
}

class QuantizeKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    if (op.output().has_scale_tensor()) return Unsupported("the output is quantised in blocks");
    if (op.input(0).type() == kTfLiteFloat32) {
      return CheckType("the output", op.output(),
                       kQuantizedTypes | TypeSet{kTfLiteInt4, kTfLiteUInt4});
    }
    GEARBOX_RETURN_IF_ERROR(CheckType("the output", op.output(), kRequantizedTypes));
    GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the input", op.input(0)));
    return CheckPerTensorQuantized("the output", op.output());
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(op.input(0).shape()));
    return ScaleRuns::Check(op, "the output", op.output());
  }

  absl::Status Invoke(Op& op) override {
    const TensorView input = op.input(0);
    const TensorView output = op.output();
    if (input.type() == kTfLiteFloat32) {
      ElementWriter writer;
      GEARBOX_RETURN_IF_ERROR(writer.Open(output));
      ScaleRuns(op, output).Quantize(input.data<float>(), writer.data());
      return writer.Close();
    }
    if (ElementWidth(input.type()) == 1 && ElementWidth(output.type()) == 1) {
      LookUpBytes(input, output);
    } else {
      Requantize(input, output, input.data<void>(), output.data<void>(), input.elements());
    }
    return absl::OkStatus();
  }

 private:
  void LookUpBytes(TensorView input, TensorView output) {
    if (table_.empty()) {
      table_.resize(256);
      std::iota(table_.begin(), table_.end(), 0);
      Requantize(input, output, table_.data(), table_.data(), 256);
    }
    const auto* from = input.data<uint8_t>();
    std::transform(from, from + input.elements(), output.data<uint8_t>(),
                   [table = table_.data()](uint8_t byte) { return table[byte]; });
  }

  std::vector<uint8_t> table_;
};

class DequantizeKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    return CheckType("the output", op.output(), {kTfLiteFloat32});
  }

  absl::Status Prepare(Op& op) override {
    const TensorView input = op.input(0);
    if (!kStoredFloats.contains(input.type())) {
      GEARBOX_RETURN_IF_ERROR(ScaleRuns::Check(op, "the input", input));
    }
    GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(input.shape()));
    if (!input.is_sparse()) return absl::OkStatus();
    return op.RequestScratch(input.elements() * ElementWidth(input.type()));
  }

  absl::Status Invoke(Op& op) override {
    const TensorView input = op.input(0);
    const void* stored = input.data<void>();
    if (input.is_sparse()) {
      Densify(input, op.scratch<void>());
      stored = op.scratch<void>();
    }
    auto* real = op.output().data<float>();
    if (kStoredFloats.contains(input.type())) {
      Converter::Cast(input.type(), kTfLiteFloat32).Run(stored, 0, real, 0, input.elements());
    } else {
      ScaleRuns(op, input).Dequantize(input.type(), stored, 0, input.elements(), real);
    }
    return absl::OkStatus();
  }
};

class FakeQuantKernel : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    const auto& options = op.options<TfLiteFakeQuantParams>();
    if (options.num_bits < 2 || options.num_bits > 16) {
      return Invalid("num_bits is ", options.num_bits, ", but must be 2 to 16");
    }
    if (!(options.min < options.max)) return Invalid("min must be less than max");
    // The range moves so that 0 falls on a step.
    const auto steps = static_cast<float>((1 << options.num_bits) - (options.narrow_range ? 2 : 1));
    scale_ = (options.max - options.min) / steps;
    const float zero = std::round(Range<float>{0, steps}.Clamp(-options.min / scale_));
    range_ = {-zero * scale_, (steps - zero) * scale_};
    return RequireOutputType(op, kTfLiteFloat32);
  }

  absl::Status Prepare(Op& op) override { return op.SetOutputShape(op.input(0).shape()); }

  absl::Status Invoke(Op& op) override {
    const auto* from = op.input(0).data<float>();
    const float inverse = 1 / scale_;
    std::transform(from, from + op.output().elements(), op.output().data<float>(), [&](float x) {
      return range_.min + scale_ * std::round((range_.Clamp(x) - range_.min) * inverse);
    });
    return absl::OkStatus();
  }

 private:
  float scale_ = 1;
  Range<float> range_{};
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(QUANTIZE,
               Signature()
                   .Types(kRequantizedTypes | TypeSet{kTfLiteFloat32})
                   .With(Signature::kKeepsConstantResult),
               QuantizeKernel)
GEARBOX_KERNEL(DEQUANTIZE,
               Signature()
                   .Types(kQuantizedTypes | kPackedTypes | kStoredFloats)
                   .With(Signature::kKeepsConstantResult | Signature::kSparseInputs |
                         Signature::kBlockwiseInputs),
               DequantizeKernel)
GEARBOX_KERNEL(FAKE_QUANT, Signature().Types({kTfLiteFloat32}).With(Signature::kOptions),
               FakeQuantKernel)
