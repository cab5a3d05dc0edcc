// A layer computes in one of three ways. Float layers multiply their values as they are.
// Dynamic-range layers first quantise their input on the device, as the CPU kernels do, and scale
// the sums back to float. Integer layers subtract the zero points, sum exactly, and rescale in
// fixed point.
//
// All three use the same kernels, which only produce sums. The bias, the scales and the activation
// are terms of the epilogue. Constant weights are packed on the host, and others by a step in each
// run.

#include "delegates/gpu/lowering/layer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "delegates/gpu/lowering/lowering.h"

namespace gearbox::gpu {
namespace {

constexpr int64_t kPanel = 16;
constexpr int64_t kLargestFactor = 255;  // An 8-bit value less its zero point.
constexpr int64_t kLargestExactFloat = 1 << 24;

// Less their zero point.
Numbers ReadWeights(graph::Value filter) {
  Numbers weights = ReadNumbers(filter);
  if (filter.type() != kTfLiteFloat32 && filter.zero_point() != 0) {
    for (float& weight : weights) weight -= static_cast<float>(filter.zero_point());
  }
  return weights;
}

// [matrices, panels, taps, depth, 16]
Shape PanelShape(const FilterLayout& layout) {
  return {layout.matrices.size / layout.merged,
          DivideUp(layout.columns.size * layout.merged, kPanel), layout.taps.size,
          SlicesOf(layout.depth.size * layout.merged) * 4, kPanel};
}

Numbers PackOnHost(graph::Value filter, const FilterLayout& layout) {
  const Numbers weights = ReadWeights(filter);
  const Shape shape = PanelShape(layout);
  Numbers packed(shape.elements());
  for (int64_t matrix = 0; matrix < layout.matrices.size; ++matrix) {
    const int64_t block = matrix % layout.merged;
    for (int64_t column = 0; column < layout.columns.size; ++column) {
      const int64_t place = block * layout.columns.size + column;
      const int64_t panel = matrix / layout.merged * shape[1] + place / kPanel;
      for (int64_t tap = 0; tap < layout.taps.size; ++tap) {
        const float* from = &weights[matrix * layout.matrices.stride +
                                     column * layout.columns.stride + tap * layout.taps.stride];
        const int64_t line = (panel * shape[2] + tap) * shape[3] + block * layout.depth.size;
        float* to = &packed[line * kPanel + place % kPanel];
        for (int64_t depth = 0; depth < layout.depth.size; ++depth) {
          to[depth * kPanel] = from[depth * layout.depth.stride];
        }
      }
    }
  }
  return packed;
}

std::string KeyOf(const char* kind, graph::Value filter, const FilterLayout& layout) {
  std::string key = absl::StrCat(kind, " ", filter.identity(), " ", layout.merged);
  for (const FilterLayout::Axis& axis :
       {layout.matrices, layout.columns, layout.taps, layout.depth}) {
    absl::StrAppend(&key, " ", axis.size, "x", axis.stride);
  }
  return key;
}

}  // namespace

Layer::Layer(Builder& builder, const Operands& operands) : builder_(builder), operands_(operands) {
  const TfLiteType type = operands.input.type();
  builder.RequireType(operands.output, {type});
  builder.Require(operands.filter.elements() > 0, "its weights are empty");
  if (type == kTfLiteFloat32) {
    builder.RequireType(operands.filter, {kTfLiteFloat32, kTfLiteInt8});
    if (operands.filter.type() != type) arithmetic_ = Arithmetic::kDynamicRange;
  } else {
    builder.RequireType(operands.filter,
                        type == kTfLiteInt8 ? TypeSet{type, kTfLiteInt4} : TypeSet{type});
    arithmetic_ = Arithmetic::kInteger;
  }
  if (operands.bias.present()) {
    builder.RequireType(operands.bias, {type == kTfLiteFloat32 ? type : kTfLiteInt32});
  }
  if (builder.ok() && arithmetic_ != Arithmetic::kFloat) CheckQuantizedFilter();
}

void Layer::CheckQuantizedFilter() {
  const graph::Value filter = operands_.filter;
  if (!builder_.Require(filter.is_quantized(),
                        "its weights have no scale, or one for each block")) {
    return;
  }
  const auto scales = static_cast<int64_t>(filter.scales().size());
  builder_.Require(scales == 1 || (filter.quantized_axis() == operands_.channel_axis &&
                                   scales == operands_.output.shape().last()),
                   "its weights are not quantised by output channel");
  for (int64_t channel = 0; channel < scales; ++channel) {
    builder_.Require(filter.zero_point(channel) == filter.zero_point(),
                     "its weights have a zero point for each channel");
  }
  builder_.Require(arithmetic_ == Arithmetic::kInteger || filter.zero_point() == 0,
                   "its dynamic-range weights have a zero point");
}

void Layer::SetInput(const Tensor& input, uint32_t shared_axes, bool asymmetric) {
  input_ = input;
  if (arithmetic_ != Arithmetic::kDynamicRange) return;
  const Tensor low = Reduce(builder_, input, shared_axes, Reduction::kSmallest);
  const Tensor high = Reduce(builder_, input, shared_axes, Reduction::kLargest);
  input_scales_ =
      builder_.Compute({asymmetric ? "asymmetric_scale" : "symmetric_scale", {low, high}},
                       low.shape, Storage::kFloat);
  input_ = builder_.Compute(
      {asymmetric ? "quantize_asymmetric" : "quantize_symmetric", {input, low, high}}, input.shape,
      Storage::kInt16);
}

Storage Layer::FilterStorage() const {
  if (arithmetic_ == Arithmetic::kFloat) return builder_.StorageOf(operands_.filter);
  const bool fits = operands_.filter.type() != kTfLiteUInt8 && operands_.filter.zero_point() == 0;
  return fits ? Storage::kInt8 : Storage::kInt16;
}

// GPUs multiply floats faster than integers, and a float holds every whole number up to 2^24.
bool Layer::SumsAreExactInFloat(const FilterLayout& layout) const {
  const int64_t terms = layout.taps.size * layout.depth.size;
  if (terms * kLargestFactor * kLargestFactor <= kLargestExactFloat) return true;
  if (!operands_.filter.is_constant()) return false;
  const Numbers weights = ReadWeights(operands_.filter);
  for (int64_t index = 0; index < layout.matrices.size * layout.columns.size; ++index) {
    const float* column = &weights[index / layout.columns.size * layout.matrices.stride +
                                   index % layout.columns.size * layout.columns.stride];
    int64_t gain = 0;
    for (int64_t tap = 0; tap < layout.taps.size; ++tap) {
      for (int64_t depth = 0; depth < layout.depth.size; ++depth) {
        gain += std::abs(
            static_cast<int>(column[tap * layout.taps.stride + depth * layout.depth.stride]));
      }
    }
    if (gain * kLargestFactor > kLargestExactFloat) return false;
  }
  return true;
}

void Layer::PackPanels(const FilterLayout& layout) {
  if (!builder_.ok()) return;
  const graph::Value filter = operands_.filter;
  has_integer_sums_ = arithmetic_ == Arithmetic::kInteger && !SumsAreExactInFloat(layout);
  has_merged_floats_ = arithmetic_ == Arithmetic::kFloat && layout.merged > 1;
  if (!filter.is_constant()) {
    PackPanelsOnDevice(layout, PanelShape(layout));
    return;
  }
  weights_ = builder_.Constant(PanelShape(layout), FilterStorage(), KeyOf("panels", filter, layout),
                               [filter, layout] { return PackOnHost(filter, layout); });
}

void Layer::PackPanelsOnDevice(const FilterLayout& layout, const Shape& packed) {
  const Tensor filter = builder_.Input(operands_.filter);
  // The zeros that pad each tap's channels then count as weights.
  builder_.Require(
      layout.merged == 1 && (layout.taps.size == 1 || ZeroPointOf(operands_.filter) == 0),
      "its weights are not constant, and are in odd groups or have a zero point");
  weights_ = builder_.Allocate(packed, FilterStorage());
  if (!builder_.ok()) return;
  const auto padded = [&filter](FilterLayout::Axis axis) {
    return axis.stride / filter.channels() * filter.slices() * 4 + axis.stride % filter.channels();
  };
  const int64_t depth = layout.taps.size == 1 ? layout.depth.size : packed[2] * packed[3];
  const int64_t depth_stride = layout.taps.size == 1 ? padded(layout.depth) : 1;
  const int64_t count = weights_.total_slices();
  builder_.Run(Launch(KernelFile::kMovement, "pack_weights", FlatVariants(builder_.device(), count))
                   .Read(filter, "INPUT")
                   .Write(weights_, "OUTPUT")
                   .Float(ZeroPointOf(operands_.filter))
                   .Ints({count})
                   .Ints({layout.columns.size, depth})
                   .Ints({padded(layout.matrices), padded(layout.columns), depth_stride, 0}));
}

void Layer::PackTaps(FilterLayout::Axis taps, FilterLayout::Axis channels) {
  if (!builder_.ok()) return;
  const graph::Value filter = operands_.filter;
  const FilterLayout layout = {{1, 0}, channels, taps, {1, 0}};
  builder_.Require(arithmetic_ != Arithmetic::kInteger || SumsAreExactInFloat(layout),
                   "its window is too large for exact sums");
  if (!filter.is_constant()) {
    builder_.Require(channels.stride == 1 && ZeroPointOf(filter) == 0,
                     "its weights are not constant, and are in groups or have a zero point");
    weights_ = builder_.Reshape(builder_.Input(filter), {taps.size, channels.size});
    return;
  }
  weights_ = builder_.Constant(
      {taps.size, channels.size}, FilterStorage(), KeyOf("taps", filter, layout), [=] {
        const Numbers weights = ReadWeights(filter);
        const int64_t pitch = SlicesOf(channels.size) * 4;
        Numbers packed(taps.size * pitch);
        for (int64_t tap = 0; tap < taps.size; ++tap) {
          for (int64_t channel = 0; channel < channels.size; ++channel) {
            packed[tap * pitch + channel] = weights[tap * taps.stride + channel * channels.stride];
          }
        }
        return packed;
      });
}

Launch Layer::Begin(KernelFile file, const char* entry, std::vector<Variant> variants) const {
  const bool has_half_weights = weights_.storage == Storage::kHalf;
  const bool half_math = builder_.options().precision == Precision::kHalfArithmetic &&
                         builder_.device().has_half_arithmetic && has_half_weights;
  return Launch(file, entry, std::move(variants))
      .Read(input_, "INPUT")
      .Read(weights_, "WEIGHT")
      .Float(zero_point())
      .Define("CENTRED", arithmetic_ == Arithmetic::kInteger ? 1 : 0)
      .Define("INTEGER_SUMS", has_integer_sums_ ? 1 : 0)
      .Define("MERGED", has_merged_floats_ ? 1 : 0)
      .Define("HALF_WEIGHTS", has_half_weights ? 1 : 0)
      .Define("HALF_MATH", half_math ? 1 : 0);
}

Term Layer::Requantized(Term sums, int64_t channels) {
  const double input_scale = builder_.Scale(operands_.input);
  const float output_scale = builder_.Scale(operands_.output);
  Numbers mantissas(channels);
  Numbers exponents(channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const FixedPoint factor(input_scale * operands_.filter.scale(channel) / output_scale);
    mantissas[channel] = BitsOf(factor.mantissa);
    exponents[channel] = BitsOf(factor.exponent);
  }
  return {"rescale",
          {std::move(sums), builder_.Table(std::move(mantissas), Storage::kInt32),
           builder_.Table(std::move(exponents), Storage::kInt32)}};
}

void Layer::Finish(const Launch& launch, const Shape& shape) {
  const graph::Value output = operands_.output;
  const int64_t channels = shape.last();
  if (!builder_.Require(channels == output.shape().last(), "its weights do not match its output")) {
    return;
  }
  const bool is_integer = arithmetic_ == Arithmetic::kInteger;
  const Storage wide = is_integer ? Storage::kInt32 : Storage::kFloat;
  Term value = builder_.Produce(launch, shape, has_integer_sums_ ? wide : Storage::kFloat);
  // Every layer adds a bias and clamps, so that more of them share a program.
  const Tensor bias = operands_.bias.present()
                          ? builder_.Reshape(builder_.Input(operands_.bias, wide), {channels})
                          : builder_.Table(Numbers(channels), wide);
  if (is_integer) {
    if (!has_integer_sums_) value = Term("to_int", {value});
    value = Requantized({"add_int", {value, bias}}, channels);
  } else {
    if (arithmetic_ == Arithmetic::kDynamicRange) {
      Numbers scales(channels);
      for (int64_t channel = 0; channel < channels; ++channel) {
        scales[channel] = operands_.filter.scale(channel);
      }
      const Term scale("multiply", {builder_.Table(std::move(scales), wide), input_scales_});
      value = Term("multiply", {value, scale});
    }
    value = Term("add", {value, bias});
  }
  const auto [low, high] = builder_.Bounds(operands_.activation, output);
  value = Term("clamp", {value, low, high});
  if (is_integer) value = Term("add", {value, ZeroPointOf(output)});
  builder_.SetOutput(output, builder_.Compute(value, shape, builder_.StorageOf(output)));
}

}  // namespace gearbox::gpu
