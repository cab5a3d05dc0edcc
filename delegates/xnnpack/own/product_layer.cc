#include "delegates/xnnpack/own/product_layer.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "delegates/xnnpack/own/layers.h"

namespace gearbox::xnnpack::own {
namespace {

// Every height of tile divides this.
constexpr int kTileRows = 24;
// How many columns of sums are finished at once: whole panels, at any vector width.
constexpr int kChunkChannels = 64;

// A block's left side and sums stay in the second-level cache while the weights pass.
int BlockPixels(int64_t pixel_bytes) {
  constexpr int64_t kBlockBytes = 96 << 10;
  return static_cast<int>(std::clamp<int64_t>(kBlockBytes / pixel_bytes / kTileRows, 3, 8)) *
         kTileRows;
}

// For a pixel or two, reading the filter once for each beats packing it. But VNNI needs it packed,
// and that pays while the filter stays in the cache.
bool ReadsInPlace(const simd::Kernels& kernels, TensorView filter, const PanelShape& shape,
                  int64_t pixels) {
  const bool suits_vnni = kernels.left_integers == simd::Format::kBytes &&
                          filter.type() != kTfLiteFloat32 && filter.elements() <= 128 << 10;
  return pixels <= 2 && !suits_vnni && shape.segments == 1 && shape.columns >= 4 &&
         shape.depth >= 2 * kernels.lanes;
}

}  // namespace

ProductLayer::ProductLayer(const simd::Kernels& kernels, const graph::Node& node, const Image& from,
                           const Image& to, TfLiteFusedActivation activation, int segments)
    : Layer(kernels, from, to),
      filter_(node.input(1)),
      is_depthwise_(node.code() == kTfLiteBuiltinDepthwiseConv2d),
      shape_{to.channels, segments, static_cast<int>(filter_.elements() / to.channels / segments)},
      reads_in_place_(!is_depthwise_ && ReadsInPlace(kernels, filter_, shape_, to.pixels())),
      left_encoding_(filter_.type() == kTfLiteFloat32 ? simd::Format::kFloats
                     : reads_in_place_                ? simd::Format::kWords
                                                      : kernels.left_integers),
      scaling_(node, to.channels, activation),
      filter_format_(FormatOf(filter_)) {
  const int lanes = kernels.lanes;
  const int per_step = 4 / left_encoding_;
  packed_depth_ = shape_.depth;
  if (!reads_in_place_)
    packed_depth_ = static_cast<int>(DivideUp(shape_.depth, per_step) * per_step);
  const auto packed =
      static_cast<int64_t>(PackedElements({to.channels, segments, packed_depth_}, lanes));
  traits.weight_bytes = packed * static_cast<int64_t>(filter_format_.size());
  traits.cycles = to.pixels() * packed / (int64_t{2} * per_step * lanes) +
                  to.elements() * (uses_integers() ? 3 : 1) / lanes;
  if (reads_in_place_) traits.cycles += traits.weight_bytes / 16;
  traits.wanted_input = left_encoding_;
  traits.image_quantizing = ImageQuantizingOf(node);
  traits.channel_step = simd::UsualPanel(lanes) * lanes;
  chunk_channels_ = reads_in_place_ ? std::max(to.channels, lanes) : kChunkChannels;
  block_pixels_ = BlockPixels(int64_t{from.channels} * left_encoding_ +
                              int64_t{4} * std::min(to.channels, chunk_channels_));
  block_pixels_ = static_cast<int>(std::min<int64_t>(block_pixels_, to.pixels()));
}

bool ProductLayer::PrepareProduct(WeightStore& store, std::vector<int32_t> segment_offsets) {
  segment_offsets_ = std::move(segment_offsets);
  keeps_sums_ = uses_bytes() ? output.format.encoding == simd::Format::kWords
                             : uses_integers() || (output.channels < kernels_.lanes &&
                                                   !simd::StoresPartly(kernels_.lanes));
  if (keeps_sums_) {
    const int widest = std::min(output.channels, chunk_channels_) + kernels_.lanes;
    sums_at_ = ReserveScratch(sizeof(int32_t) * block_pixels_ * widest);
  }
  if (!(reads_in_place_ ? ReadInPlace(store) : Pack(store))) return false;
  if (uses_bytes() && !is_dynamic_range()) FoldZeroPoint();
  return true;
}

bool ProductLayer::ReadInPlace(WeightStore& store) {
  const void* halves = filter_.stored_halves();
  in_place_type_ = uses_integers()     ? simd::Dots::kBytes
                   : halves != nullptr ? simd::Dots::kHalves
                                       : simd::Dots::kFloats;
  weights_ = static_cast<const char*>(halves != nullptr ? halves : DenseConstant(store, filter_));
  return weights_ != nullptr;
}

bool ProductLayer::Pack(WeightStore& store) {
  const int lanes = kernels_.lanes;
  const auto elements = [&](int columns) {
    return PackedElements({columns, shape_.segments, packed_depth_}, lanes);
  };
  if (left_encoding_ == simd::Format::kWords) {
    const int widest = std::min(simd::WidestPanel(lanes) * lanes, shape_.columns);
    widened_at_ = ReserveScratch(sizeof(int16_t) * elements(widest));
  }
  if (uses_bytes()) row_terms_at_ = ReserveScratch(sizeof(int32_t) * block_pixels_);

  const size_t panel_bytes = elements(shape_.columns) * filter_format_.size();
  const size_t sum_bytes = uses_bytes() ? sizeof(int32_t) * std::max(shape_.columns, lanes) : 0;
  const int whole_depth = shape_.segments * shape_.depth;
  const Strides strides = is_depthwise_ ? Strides{1, shape_.columns} : Strides{whole_depth, 1};
  const auto pack = [&](const void* dense, void* packed) {
    if (!uses_integers()) {
      return PackFloats(kernels_, static_cast<const float*>(dense), strides, shape_.columns,
                        whole_depth, static_cast<float*>(packed));
    }
    auto* panels = static_cast<int8_t*>(packed);
    PackBytes(lanes, left_encoding_, static_cast<const uint8_t*>(dense), strides, filter_format_,
              shape_, panels);
    if (uses_bytes()) SumWeights(panels, reinterpret_cast<int32_t*>(panels + panel_bytes));
  };
  const WeightKey key = KeyFor(filter_, is_depthwise_ ? "depthwise panels" : "panels",
                               (int64_t{shape_.segments} * 256 + lanes) * 8 + left_encoding_);
  weights_ =
      static_cast<const char*>(PackedFrom(store, key, panel_bytes + sum_bytes, filter_, pack));
  if (weights_ == nullptr) return false;
  if (uses_bytes()) weight_sums_ = reinterpret_cast<const int32_t*>(weights_ + panel_bytes);
  return true;
}

// Their product with a row of ones.
void ProductLayer::SumWeights(const void* packed, int32_t* sums) const {
  const int depth = shape_.segments * packed_depth_;
  const std::vector<uint8_t> ones(depth, 1);
  const std::vector<int32_t> zeros(std::max(shape_.columns, kernels_.lanes));
  kernels_.multiply_integers({ones.data(), zeros.data(), 1, zeros.data(), 1, depth, packed,
                              zeros.data(), shape_.columns, sums, 0});
}

// Bytes are multiplied with their zero point still in them, so the bias takes it out again. Sums
// may wrap around on the way, as they do in the kernel.
void ProductLayer::FoldZeroPoint() {
  const uint32_t offsets = uint32_t{1} * shape_.segments * shape_.depth * weight_offset();
  for (int column = 0; column < shape_.columns; ++column) {
    int32_t& bias = scaling_.integer_bias[column];
    bias = static_cast<int32_t>(bias - (weight_sums_[column] + offsets) * input.format.zero_point);
  }
}

void ProductLayer::Multiply(const Job& job, const Block& block) const {
  const int lanes = kernels_.lanes;
  if (uses_bytes() && weight_offset() != 0) {
    simd::Product left = {block.a,         block.row_offsets, block.pixels, segment_offsets_.data(),
                          shape_.segments, shape_.depth};
    left.weight_offset = weight_offset();
    kernels_.sum_rows(left, reinterpret_cast<int32_t*>(job.scratch + row_terms_at_));
  }
  for (int first = job.channels.begin; first < job.channels.end;) {
    // A last vector was packed in a panel with some of those before it.
    const bool is_last = job.channels.end - first <= chunk_channels_ + lanes;
    const Range chunk = {first, is_last ? job.channels.end : first + chunk_channels_};
    if (keeps_sums_) {
      const int stride = std::max(chunk.size(), lanes);
      Sum(job, block, chunk, job.scratch + sums_at_, stride);
      Finish(job, block, chunk, job.scratch + sums_at_, stride);
    } else {
      Sum(job, block, chunk, block.out + first * output.format.size(), output.channels);
    }
    first = chunk.end;
  }
  epilogue.RunInPlace(block.out, block.first_pixel, block.pixels, job.channels);
}

void ProductLayer::Sum(const Job& job, const Block& block, Range channels, void* out,
                       ptrdiff_t stride) const {
  const void* bias = uses_integers()
                         ? static_cast<const void*>(&scaling_.integer_bias[channels.begin])
                         : &scaling_.float_bias[channels.begin];
  const size_t weight_size = in_place_type_ == simd::Dots::kHalves ? 2 : filter_format_.size();
  const char* weights = weights_ + weight_size * channels.begin * shape_.segments * packed_depth_;
  if (reads_in_place_) {
    for (ptrdiff_t pixel = 0; pixel < block.pixels; ++pixel) {
      const char* a =
          static_cast<const char*>(block.a) + ptrdiff_t{block.row_offsets[pixel]} * left_encoding_;
      kernels_.dots({a, in_place_type_, weights, filter_format_, shape_.depth, bias,
                     channels.size(), static_cast<float*>(out) + pixel * stride, scaling_.limits});
    }
    return;
  }
  simd::Product product = {
      block.a,       block.row_offsets, block.pixels, segment_offsets_.data(), shape_.segments,
      packed_depth_, weights,           bias,         channels.size(),         out,
      stride,        scaling_.limits};
  if (!uses_integers()) return kernels_.multiply_floats(product);
  product.weight_offset = weight_offset();
  product.widened = reinterpret_cast<int16_t*>(job.scratch + widened_at_);
  if (weight_offset() != 0)
    product.row_terms = reinterpret_cast<int32_t*>(job.scratch + row_terms_at_);
  if (!keeps_sums_ && is_dynamic_range()) {
    product.dequantization = DequantizationFrom(job, block, channels.begin);
  } else if (!keeps_sums_) {
    product.rescaling = RescalingFrom(channels.begin);
  }
  kernels_.multiply_integers(product);
}

simd::Rescaling ProductLayer::RescalingFrom(int channel) const {
  return {&scaling_.scales[channel], scaling_.limits, output.format};
}

simd::Dequantization ProductLayer::DequantizationFrom(const Job& job, const Block& block,
                                                      int channel) const {
  return {quantizes_images() ? &job.quantization->scale : block.row_scales,
          quantizes_images() ? 0 : 1,
          uses_bytes() ? weight_sums_ + channel : nullptr,
          &scaling_.scales[channel],
          &scaling_.float_bias[channel],
          scaling_.limits};
}

void ProductLayer::Finish(const Job& job, const Block& block, Range channels, const char* sums,
                          ptrdiff_t stride) const {
  char* out = block.out + channels.begin * output.format.size();
  if (is_dynamic_range()) {
    return kernels_.dequantize(reinterpret_cast<const int32_t*>(sums), stride,
                               DequantizationFrom(job, block, channels.begin), block.pixels,
                               channels.size(), reinterpret_cast<float*>(out), output.channels);
  }
  if (uses_integers()) {
    return kernels_.requantize({sums, false, stride, RescalingFrom(channels.begin), block.pixels,
                                channels.size(), out, output.channels});
  }
  for (int pixel = 0; pixel < block.pixels; ++pixel, out += output.pixel_bytes()) {
    std::memcpy(out, sums + sizeof(float) * pixel * stride, output.pixel_bytes());
  }
}

}  // namespace gearbox::xnnpack::own
