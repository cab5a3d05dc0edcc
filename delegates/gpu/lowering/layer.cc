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
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "delegates/gpu/lowering/lowering.h"

namespace gearbox::gpu {
namespace {

constexpr int64_t kPanel = 16;
constexpr int64_t kLargestFactor = 255;  // An 8-bit value less its zero point.
constexpr int64_t kLargestExactFloat = 1 << 24;
constexpr int64_t kLongestByteSum = 1 << 16;  // So many products of bytes cannot overflow.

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

// For dot products of bytes: turns each block of four lines by four columns about its diagonal.
void TransposeBlocks(Numbers& panels) {
  for (size_t start = 0; start < panels.size(); start += 4 * kPanel) {
    for (int64_t line = 0; line < 4; ++line) {
      for (int64_t column = 0; column < kPanel; ++column) {
        if (column % 4 <= line) continue;
        std::swap(panels[start + line * kPanel + column],
                  panels[start + column % 4 * kPanel + column / 4 * 4 + line]);
      }
    }
  }
}

// Calls `visit` with each output channel and each of its weights.
template <typename Visit>
void ForEachWeight(graph::Value filter, const FilterLayout& layout, Visit visit) {
  const Numbers weights = ReadWeights(filter);
  for (int64_t channel = 0; channel < layout.matrices.size * layout.columns.size; ++channel) {
    const float* column = &weights[channel / layout.columns.size * layout.matrices.stride +
                                   channel % layout.columns.size * layout.columns.stride];
    for (int64_t tap = 0; tap < layout.taps.size; ++tap) {
      for (int64_t depth = 0; depth < layout.depth.size; ++depth) {
        visit(channel,
              static_cast<int>(column[tap * layout.taps.stride + depth * layout.depth.stride]));
      }
    }
  }
}

Numbers PackOnHost(graph::Value filter, const FilterLayout& layout) {
  Numbers weights = ReadWeights(filter);
  if (layout.transform != nullptr) weights = layout.transform(weights, layout.depth.size);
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
    builder.RequireType(operands.filter, {kTfLiteFloat32, kTfLiteInt8, kTfLiteInt4});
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
  builder_.Require(filter.type() != kTfLiteInt4 || filter.is_constant(),
                   "its int4 weights are not constant");
  if (operands_.may_have_blocks && arithmetic_ == Arithmetic::kDynamicRange) {
    block_scales_ = BlockScalesOf(filter);
  }
  if (block_scales_.present()) {
    builder_.Require(filter.blockwise()->blocksize % 4 == 0,
                     "its weights are in blocks that are no multiple of four");
    return;
  }
  if (!builder_.Require(filter.is_quantized(),
                        "its weights have no scale, or blocks that it cannot read")) {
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
  if (shared_axes == 1U << (input.shape.rank() - 1)) {
    const Builder::QuantizedRows rows = builder_.QuantizeRows(input, asymmetric);
    input_ = rows.steps;
    input_scales_ = rows.scales;
    return;
  }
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
  if (!fits) return Storage::kInt16;
  return operands_.filter.type() == kTfLiteInt4 ? Storage::kInt4 : Storage::kInt8;
}

// GPUs multiply floats faster than integers, and a float holds every whole number up to 2^24.
bool Layer::SumsAreExactInFloat(const FilterLayout& layout) const {
  const int64_t terms = layout.taps.size * layout.depth.size;
  if (terms * kLargestFactor * kLargestFactor <= kLargestExactFloat) return true;
  if (!operands_.filter.is_constant()) return false;
  std::vector<int64_t> gains(layout.matrices.size * layout.columns.size);
  ForEachWeight(operands_.filter, layout,
                [&gains](int64_t channel, int weight) { gains[channel] += std::abs(weight); });
  return *std::max_element(gains.begin(), gains.end()) * kLargestFactor <= kLargestExactFloat;
}

Layer::Form Layer::ChooseForm(const FilterLayout& layout, bool meets_all_taps) const {
  const DeviceInfo& device = builder_.device();
  if (arithmetic_ == Arithmetic::kFloat) {
    if (layout.merged > 1) return Form::kMerged;
    const bool halves = builder_.options().precision == Precision::kHalfArithmetic &&
                        device.has_half_arithmetic && input_.storage == Storage::kHalf;
    return halves ? Form::kHalves : Form::kFloats;
  }
  // Bytes keep their zero point, and one bias for each channel must be able to make up for that.
  const bool is_correctable =
      zero_point() == 0 || (meets_all_taps && operands_.output.shape().last() ==
                                                  layout.matrices.size * layout.columns.size);
  if (device.has_packed_dot && input_.storage == Storage::kInt8 && is_correctable &&
      operands_.filter.is_constant() && FilterStorage() == Storage::kInt8 &&
      !block_scales_.present() && layout.taps.size * layout.depth.size <= kLongestByteSum) {
    return Form::kBytes;
  }
  const bool needs_integers = arithmetic_ == Arithmetic::kInteger && !SumsAreExactInFloat(layout);
  return needs_integers ? Form::kIntegers : Form::kFloats;
}

void Layer::PackPanels(const FilterLayout& layout, bool meets_all_taps) {
  if (!builder_.ok()) return;
  const graph::Value filter = operands_.filter;
  layout_ = layout;
  form_ = ChooseForm(layout, meets_all_taps);
  if (!filter.is_constant()) {
    PackPanelsOnDevice(layout, PanelShape(layout));
    return;
  }
  const bool as_dots = form_ == Form::kBytes;
  weights_ = builder_.Constant(PanelShape(layout), FilterStorage(),
                               KeyOf(as_dots ? "dots" : "panels", filter, layout), [=] {
                                 Numbers panels = PackOnHost(filter, layout);
                                 if (as_dots) TransposeBlocks(panels);
                                 return panels;
                               });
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
  builder_.Run(Launch("pack_weights", FlatVariants(builder_.device(), count))
                   .ReadInput(filter)
                   .WriteOutput(weights_)
                   .Float(ZeroPointOf(operands_.filter))
                   .Ints({count})
                   .Ints({layout.columns.size, depth})
                   .Ints({padded(layout.matrices), padded(layout.columns), depth_stride, 0}),
               packed);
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

Launch Layer::Begin(const char* entry, std::vector<Variant> variants, bool may_read_image) const {
  if (may_read_image) OfferImage(builder_.device(), input_, variants);
  Launch launch(entry, std::move(variants));
  launch.ReadInput(input_).ReadWeights(weights_).Set(Spec::kIntegerSums, HasIntegerSums() ? 1 : 0);
  const auto multiply_packed = [&launch](const char* load, const char* product) {
    launch.Replace("load_input", load).Replace("load_weights", load);
    launch.Replace("multiply_add", product);
  };
  if (form_ == Form::kBytes) {
    multiply_packed("load_packed_bytes", "multiply_add_bytes");
    const uint32_t bytes = 0x01010101U * static_cast<uint8_t>(static_cast<int>(zero_point()));
    return launch.FloatBits(bytes).Set(Spec::kPackedBytes, 1);
  }
  if (form_ == Form::kHalves) {
    multiply_packed("load_packed_halves", "multiply_add_halves");
    launch.Set(Spec::kHalfMath, 1);
  }
  if (form_ == Form::kMerged) launch.Replace("multiply_add", "multiply_add_merged");
  if (form_ == Form::kIntegers) launch.Replace("multiply_add", "multiply_add_integers");
  return launch.Float(zero_point())
      .Set(Spec::kCentred, arithmetic_ == Arithmetic::kInteger ? 1 : 0);
}

Launch Layer::Multiply(const Shape& shape, int64_t rows, Numbers pairs) const {
  const auto products = static_cast<int64_t>(pairs.size()) / 2;
  const ProductSize size = {rows, SlicesOf(shape.last()), input_.slices(), products,
                            form_ == Form::kHalves};
  Launch launch = Begin("multiply", ProductVariants(builder_.device(), size));
  launch.Ints({rows, size.depth, size.slices, 0})
      .Read(builder_.Table(std::move(pairs), Storage::kInt32))
      .Flops(2 * shape.elements() * input_.channels());
  AddBlockScales(launch);
  return launch;
}

void Layer::AddBlockScales(Launch& launch) const {
  if (!block_scales_.present()) {
    launch.Read(weights_);  // In name only.
    return;
  }
  const int64_t units = layout_.columns.size;
  const int64_t blocks = block_scales_.elements() / units;
  const auto by_block = [units, blocks, scales = block_scales_] {
    const Numbers by_unit = ReadScales(scales);
    Numbers transposed(by_unit.size());
    for (int64_t at = 0; at < units * blocks; ++at) {
      transposed[at % blocks * units + at / blocks] = by_unit[at];
    }
    return PadRows(std::move(transposed), units);
  };
  launch
      .Read(builder_.Constant({blocks, units}, Storage::kFloat,
                              KeyOf("scales", operands_.filter, layout_), by_block))
      .Set(Spec::kBlocked, 1)
      .Set(Spec::kBlock, layout_.depth.size / blocks / 4);
}

// With what the input's zero point adds to each sum of packed bytes taken off.
Tensor Layer::IntegerBias(int64_t channels) {
  const auto contents = [operands = operands_, layout = layout_, channels] {
    std::vector<uint32_t> sums(SlicesOf(channels) * 4);
    if (operands.bias.present()) operands.bias.ReadConstant(sums.data());
    const int zero_point = operands.input.zero_point();
    ForEachWeight(operands.filter, layout, [&](int64_t channel, int weight) {
      sums[channel] -= static_cast<uint32_t>(weight * zero_point);
    });
    Numbers bits(sums.size());
    std::memcpy(bits.data(), sums.data(), sums.size() * sizeof(float));
    return bits;
  };
  const graph::Value bias = operands_.bias;
  builder_.Require(!bias.present() || (bias.is_constant() && bias.elements() == channels),
                   "its bias is not one constant for each channel");
  const std::string key = absl::StrCat(KeyOf("bias", operands_.filter, layout_), " ", zero_point(),
                                       " ", bias.present() ? bias.identity() + 1 : 0);
  return builder_.Constant({channels}, Storage::kInt32, key, contents);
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
  Term value =
      builder_.Produce(launch, shape, HasIntegerSums() ? Storage::kInt32 : Storage::kFloat);
  // Every layer adds a bias and clamps, so that more of them share a program.
  Tensor bias;
  if (form_ == Form::kBytes && zero_point() != 0) {
    bias = IntegerBias(channels);
  } else if (operands_.bias.present()) {
    bias = builder_.Reshape(builder_.Input(operands_.bias, wide), {channels});
  } else {
    bias = builder_.Table(Numbers(channels), wide);
  }
  if (is_integer != HasIntegerSums()) value = Term(is_integer ? "to_int" : "to_float", {value});
  if (is_integer) {
    value = Requantized({"add_int", {value, bias}}, channels);
  } else {
    if (block_scales_.present()) {
      value = Term("multiply", {value, input_scales_});
    } else if (arithmetic_ == Arithmetic::kDynamicRange) {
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
