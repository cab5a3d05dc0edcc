// Runs a UnaryFunction over a tensor, in one of three ways.
//
// An 8-bit input has only 256 values, so the first run computes them all and each element is then
// one look-up. For int16, the functions that TFLite interpolates are interpolated between the same
// knots, so that results agree with it. Everything else is converted to the working type a chunk at
// a time, computed, and converted back.

#include "runtime/kernels/math/unary_kernel.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/kernels/arrays/operands.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/quantization.h"

namespace gearbox::kernels {
namespace {

// Interpolation divides the int16 range into equal segments.
constexpr int kSegments = 512;
constexpr int kSegmentLength = 65536 / kSegments;

// The logistic function, linear between multiples of 1/24.
float SegmentedLogistic(float x) {
  constexpr int kLast = 255;
  static const std::array<float, kLast + 1> kKnots = [] {
    const auto exact = [](double position) { return 1 / (1 + std::exp(-position / 24)); };
    std::array<float, kLast + 1> values = {0.5};
    for (int i = 1; i <= kLast; ++i) {
      // Raising the knot shares the segment's error between its start and its middle.
      const double sag = exact(i + 0.5) - (exact(i) + exact(i + 1)) / 2;
      values[i] = static_cast<float>(exact(i) + sag / 2);
    }
    return values;
  }();
  const float position = std::min<float>(kLast, std::abs(x) * 24);
  const int knot = std::min(static_cast<int>(position), kLast - 1);
  const float y =
      kKnots[knot] + (position - static_cast<float>(knot)) * (kKnots[knot + 1] - kKnots[knot]);
  return x < 0 ? 1 - y : y;
}

void SegmentedLogisticRow(const void* from, void* to, int64_t count, float /*parameter*/) {
  const auto* x = static_cast<const float*>(from);
  std::transform(x, x + count, static_cast<float*>(to), SegmentedLogistic);
}

void SegmentedTanhRow(const void* from, void* to, int64_t count, float /*parameter*/) {
  const auto* x = static_cast<const float*>(from);
  std::transform(x, x + count, static_cast<float*>(to), [](float value) {
    // TFLite resolves 256 positions within a segment.
    constexpr float kPositions = 2 * 24 * 256;
    return 2 * SegmentedLogistic(2 * std::floor(value * kPositions + 0.5F) / kPositions) - 1;
  });
}

// TFLite's int16 LOGISTIC and TANH keep 15 bits of three times the input's scale.
float TruncatedScale(float scale) {
  int exponent = 0;
  const double mantissa = std::frexp(3.0 * scale, &exponent);
  return static_cast<float>(std::ldexp(std::floor(mantissa * 0x1p15), exponent - 15) / 3);
}

}  // namespace

absl::Status UnaryKernel::CheckTypes(const Op& op) {
  const TensorView input = op.input(0);
  const TensorView output = op.output();
  const TfLiteType type = input.type();
  GEARBOX_RETURN_IF_ERROR(RequireOutputType(op, type));
  row_ = function_.real;
  quantized_ = kQuantizedTypes.contains(type) &&
               (HasScale(input) || HasScale(output) || function_.integer == nullptr);
  if (!quantized_) {
    TfLiteType working = kTfLiteFloat32;
    if (kIntegerTypes.contains(type)) {
      working = kTfLiteInt64;
      row_ = function_.integer;
    } else if (type == kTfLiteFloat64) {
      working = type;
      row_ = function_.wide;
    }
    reader_ = Converter::Cast(type, working);
    writer_ = Converter::Cast(working, type);
    return absl::OkStatus();
  }

  GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the input", input));
  GEARBOX_RETURN_IF_ERROR(CheckPerTensorQuantized("the output", output));
  float scale = input.scale();
  const bool is_tanh = function_.int16 == UnaryFunction::Int16::kTanh;
  if (type == kTfLiteInt16 && (is_tanh || function_.int16 == UnaryFunction::Int16::kLogistic)) {
    row_ = is_tanh ? SegmentedTanhRow : SegmentedLogisticRow;
    scale = TruncatedScale(scale);
  }
  reader_ = Converter::Dequantize(type, scale, input.zero_point());
  writer_ = Converter::Quantize(type, output.scale(), output.zero_point());
  return absl::OkStatus();
}

absl::Status UnaryKernel::Invoke(Op& op) {
  const TensorView input = op.input(0);
  if (quantized_ && input.type() != kTfLiteInt16) {
    LookUpBytes(input, op.output());
  } else if (quantized_ && function_.int16 == UnaryFunction::Int16::kInterpolated) {
    Interpolate(input, op.output());
  } else {
    Apply(input.data<void>(), op.output().data<void>(), input.elements());
  }
  return absl::OkStatus();
}

void UnaryKernel::Apply(const void* from, void* to, int64_t count) const {
  Chunk buffer;
  ForEachChunk(count, [&](int64_t first, int64_t length) {
    const void* values = reader_.Read(from, first, length, buffer);
    if (quantized_ && function_.needs_positive) {
      auto* real = static_cast<float*>(buffer.data());
      for (int64_t i = 0; i < length; ++i) real[i] = std::max(0.0F, real[i]);
    }
    writer_.Write(to, first, length,
                  [&](void* results) { row_(values, results, length, function_.parameter); });
  });
}

void UnaryKernel::LookUpBytes(TensorView input, TensorView output) {
  if (byte_table_.empty()) {
    std::array<uint8_t, 256> every_byte;
    std::iota(every_byte.begin(), every_byte.end(), 0);
    byte_table_.resize(every_byte.size());
    Apply(every_byte.data(), byte_table_.data(), every_byte.size());
  }
  const auto* from = input.data<uint8_t>();
  std::transform(from, from + input.elements(), output.data<uint8_t>(),
                 [table = byte_table_.data()](uint8_t byte) { return table[byte]; });
}

void UnaryKernel::SampleKnots(TensorView input, TensorView output) {
  // The result in steps of the output, at a position counted in segments.
  const auto sample = [&](double position) {
    auto x = static_cast<float>((position * 65535 / kSegments - 32768 - input.zero_point()) *
                                input.scale());
    if (function_.needs_positive) x = std::max(0.0F, x);
    float y = 0;
    row_(&x, &y, 1, function_.parameter);
    return std::isinf(y) ? std::copysign(32767.0, y) : y / (output.scale() * (65535.0 / 65536));
  };
  for (int knot = 0; knot <= kSegments; ++knot) {
    double value = std::round(sample(knot));
    if (knot < kSegments) {
      // Moving the knot shares the segment's error between its start and its middle.
      const double chord = std::round((value + sample(knot + 1)) / 2);
      value -= std::round((chord - std::round(sample(knot + 0.5))) / 2);
    }
    knots_.push_back(RoundToQuantized<int16_t>(static_cast<float>(value), output.zero_point()));
  }
}

void UnaryKernel::Interpolate(TensorView input, TensorView output) {
  if (knots_.empty()) SampleKnots(input, output);
  const auto* from = input.data<int16_t>();
  std::transform(from, from + input.elements(), output.data<int16_t>(), [this](int16_t value) {
    const int position = value + 32768;
    const int32_t* knot = &knots_[position / kSegmentLength];
    const int32_t within = position % kSegmentLength;
    const int32_t sum = (knot[0] + 32768) * kSegmentLength + (knot[1] - knot[0]) * within;
    return static_cast<int16_t>((sum + kSegmentLength / 2) / kSegmentLength - 32768);
  });
}

}  // namespace gearbox::kernels
