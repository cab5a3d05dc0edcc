#include "delegates/gpu/lowering/builder.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/half.h"
#include "base/status_macros.h"

namespace gearbox::gpu {
namespace {

template <typename T>
void Widen(const void* values, Numbers& numbers) {
  std::copy_n(static_cast<const T*>(values), numbers.size(), numbers.begin());
}

}  // namespace

Numbers PadRows(Numbers dense, int64_t channels) {
  if (channels % 4 == 0) return dense;
  const int64_t rows = static_cast<int64_t>(dense.size()) / channels;
  const int64_t pitch = SlicesOf(channels) * 4;
  Numbers padded(rows * pitch);
  for (int64_t row = 0; row < rows; ++row) {
    std::copy_n(&dense[row * channels], channels, &padded[row * pitch]);
  }
  return padded;
}

Numbers ReadNumbers(graph::Value constant) {
  Numbers numbers(constant.elements());
  if (BitsPerElement(constant.type()) == 32) {
    constant.ReadConstant(numbers.data());
    return numbers;
  }
  std::vector<uint16_t> stored(BytesFor(constant.type(), constant.elements()) / 2 + 1);
  constant.ReadConstant(stored.data());
  if (constant.type() == kTfLiteFloat16) {
    std::transform(stored.data(), stored.data() + numbers.size(), numbers.begin(), HalfToFloat);
  } else if (constant.type() == kTfLiteInt4) {
    for (int64_t index = 0; index < constant.elements(); ++index) {
      numbers[index] = static_cast<float>(Int4At(stored.data(), index));
    }
  } else if (constant.type() == kTfLiteInt8) {
    Widen<int8_t>(stored.data(), numbers);
  } else {
    Widen<uint8_t>(stored.data(), numbers);
  }
  return numbers;
}

TensorView BlockScalesOf(graph::Value weights) {
  const TfLiteBlockwiseQuantization* blocks = weights.blockwise();
  if (blocks == nullptr || weights.stored_data() == nullptr || blocks->zero_point >= 0 ||
      blocks->scale < 0 || blocks->blocksize <= 0 ||
      weights.shape().last() % blocks->blocksize != 0) {
    return {};
  }
  const TensorView scales = weights.sibling(blocks->scale);
  const bool fits = scales.is_constant() && !scales.is_sparse() &&
                    kFloats.contains(scales.type()) &&
                    scales.elements() == weights.elements() / blocks->blocksize;
  return fits ? scales : TensorView();
}

Numbers ReadScales(TensorView scales) {
  Numbers numbers(scales.elements());
  if (scales.type() == kTfLiteFloat32) {
    Widen<float>(scales.data<void>(), numbers);
  } else {
    const auto* halves = scales.data<const uint16_t>();
    std::transform(halves, halves + numbers.size(), numbers.begin(), HalfToFloat);
  }
  return numbers;
}

FixedPoint::FixedPoint(double factor) {
  if (!(factor >= 0x1p-32)) return;
  const double scaled = std::round(std::frexp(std::min(factor, 0x1p30), &exponent) * 0x1p31);
  const bool carries = scaled == 0x1p31;
  mantissa = static_cast<int32_t>(carries ? scaled / 2 : scaled);
  exponent += carries ? 1 : 0;
}

bool Builder::RequireType(graph::Value value, TypeSet types) {
  if (!Require(value.present(), "an operand is missing")) return false;
  if (!types.contains(value.type())) {
    Fail(Unsupported("it has a tensor of type ", TypeName(value.type()),
                     " (supported there: ", types.ToString(), ")"));
  }
  return Require(options_.quantized || !(Is8Bit(value) || value.type() == kTfLiteInt4),
                 "it is quantised, and gpu_settings.enable_quantized_inference is off");
}

Storage Builder::HostStorageOf(graph::Value value) {
  if (!RequireType(value, kMovable)) return Storage::kFloat;
  switch (value.type()) {
    case kTfLiteFloat32:
      return Storage::kFloat;
    case kTfLiteFloat16:
      return Storage::kHalf;
    case kTfLiteInt8:
      return Storage::kInt8;
    case kTfLiteInt32:
      return Storage::kInt32;
    default:
      return Storage::kUInt8;
  }
}

Storage Builder::StorageOf(graph::Value value) {
  const Storage host = HostStorageOf(value);
  return host == Storage::kFloat && options_.precision != Precision::kFloat ? Storage::kHalf : host;
}

Tensor Builder::Input(graph::Value value) { return Input(value, StorageOf(value)); }

Tensor Builder::Input(graph::Value value, Storage storage) {
  if (!RequireType(value, kMovable)) return Allocate({}, storage);
  if (value.is_constant()) {
    return Constant(value.shape(), storage, absl::StrCat("tensor ", value.identity()),
                    [value] { return PadRows(ReadNumbers(value), value.shape().last()); });
  }
  if (tensors_.count(value.index()) == 0) {
    tensors_[value.index()] =
        Upload(value.index(), value.shape(), HostStorageOf(value), StorageOf(value));
  }
  return tensors_[value.index()];
}

Tensor Builder::InputAs(graph::Value value, const Shape& shape) {
  if (!value.is_constant() || shape.elements() != value.elements()) {
    return Reshape(Input(value), shape);
  }
  const int64_t channels = shape.last();
  return Constant(shape, StorageOf(value),
                  absl::StrCat("tensor ", value.identity(), " by ", channels),
                  [value, channels] { return PadRows(ReadNumbers(value), channels); });
}

void Builder::SetOutput(graph::Value output, const Tensor& tensor) {
  Require(tensor.storage == StorageOf(output), "its output is not of the type that it computes");
  tensors_[output.index()] = Reshape(tensor, output.shape());
}

void Builder::Export(graph::Value output) {
  Download(output.index(), Input(output), HostStorageOf(output));
}

std::vector<int64_t> Builder::Integers(graph::Value value) {
  absl::StatusOr<std::vector<int64_t>> integers = value.Integers();
  Fail(integers.status());
  return std::move(integers).value_or(std::vector<int64_t>());
}

int Builder::Axis(int64_t axis, int rank) {
  if (!Require(axis >= -rank && axis < rank, "an axis is out of range")) return 0;
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

int Builder::Axis(graph::Value value, int rank) {
  const std::vector<int64_t> axes = Integers(value);
  return Require(axes.size() == 1, "it does not have exactly one axis") ? Axis(axes[0], rank) : 0;
}

float Builder::Scale(graph::Value value) {
  const bool is_sound =
      value.scales().size() == 1 && std::isnormal(value.scale()) && value.scale() > 0;
  return Require(is_sound, "an 8-bit tensor does not have one positive scale") ? value.scale() : 1;
}

Term Builder::Real(graph::Value value, float unit) {
  if (!RequireType(value, kMovable)) return 0.0F;
  const bool is_scalar = value.is_constant() && value.elements() == 1;
  if (!Is8Bit(value)) return is_scalar ? Term(ReadNumbers(value)[0]) : Term(Input(value));
  const float scale = Scale(value) / unit;
  if (is_scalar) return (ReadNumbers(value)[0] - ZeroPointOf(value)) * scale;
  return {"dequantize", {Input(value), ZeroPointOf(value), scale}};
}

std::pair<float, float> Builder::Bounds(TfLiteFusedActivation activation, graph::Value output) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  float low = -kInfinity;
  float high = kInfinity;
  if (activation == kTfLiteActReluN1To1) {
    low = -1;
    high = 1;
  } else if (activation != kTfLiteActNone) {
    Require(activation == kTfLiteActRelu || activation == kTfLiteActRelu6,
            "its fused activation is not a clamp");
    low = 0;
    high = activation == kTfLiteActRelu6 ? 6 : kInfinity;
  }
  if (!Is8Bit(output)) return {low, high};
  const float lowest = (output.type() == kTfLiteInt8 ? -128.0F : 0) - ZeroPointOf(output);
  const float scale = Scale(output);
  return {std::clamp(std::round(low / scale), lowest, lowest + 255),
          std::clamp(std::round(high / scale), lowest, lowest + 255)};
}

Term Builder::Stored(Term real, graph::Value output, TfLiteFusedActivation activation, float unit) {
  const auto [low, high] = Bounds(activation, output);
  if (Is8Bit(output)) {
    return {"quantize", {std::move(real), Scale(output) / unit, ZeroPointOf(output), low, high}};
  }
  return activation == kTfLiteActNone ? std::move(real)
                                      : Term("clamp", {std::move(real), low, high});
}

Builder::QuantizedRows Builder::QuantizeRows(const Tensor& input, bool asymmetric) {
  const auto [entry, is_new] = quantized_.try_emplace({input.buffer, input.channels(), asymmetric});
  QuantizedRows& rows = entry->second;
  Shape one_a_row = input.shape;
  one_a_row[one_a_row.rank() - 1] = 1;
  if (is_new) {
    rows = {Allocate(input.shape, asymmetric ? Storage::kInt16 : Storage::kInt8),
            Allocate(one_a_row, Storage::kFloat)};
    Run(Launch("quantize_rows", ReductionVariants(device(), input.rows(), input.slices(), 0))
            .ReadInput(input)
            .WriteOutput(rows.steps)
            .Write(rows.scales)
            .Ints({input.rows(), input.channels()})
            .Set(Spec::kMode, asymmetric ? 1 : 0),
        input.shape);
  }
  return {Reshape(rows.steps, input.shape), Reshape(rows.scales, one_a_row)};
}

void Builder::ComputeOutput(graph::Value output, Term stored) {
  SetOutput(output, Compute(std::move(stored), output.shape(), StorageOf(output)));
}

}  // namespace gearbox::gpu
