// The matrix product behind convolutions and fully connected ops. Pixels are its rows, and output
// channels its columns. The filter is packed once, or read in place if there are only one or two
// pixels. Pixels go in blocks that fit the second-level cache, and channels in chunks, so that
// integer sums are rescaled soon after they are made. With VNNI the left side is bytes and the
// kernel rescales its own sums. Without it the left side is widened to int16, and a second pass
// rescales.

#include "delegates/cpu/layers/gemm_layer.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "delegates/cpu/layers/layers.h"

namespace gearbox::cpu {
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
bool ReadsInPlace(const compute::Kernels& kernels, TensorView filter,
                  const compute::PanelShape& shape, int64_t pixels) {
  const bool suits_vnni = kernels.left_integers == compute::Encoding::kInt8 &&
                          filter.type() != kTfLiteFloat32 && filter.elements() <= 128 << 10;
  return pixels <= 2 && !suits_vnni && shape.segments == 1 && shape.columns >= 4 &&
         shape.depth >= 2 * kernels.lanes;
}

}  // namespace

GemmLayer::GemmLayer(const compute::Kernels& kernels, const graph::Node& node, const Image& from,
                     const Image& to, TfLiteFusedActivation activation, int segments)
    : Layer(kernels, from, to),
      filter_(node.input(1)),
      is_depthwise_(node.code() == kTfLiteBuiltinDepthwiseConv2d),
      shape_{to.channels, segments, static_cast<int>(filter_.elements() / to.channels / segments)},
      reads_in_place_(!is_depthwise_ && ReadsInPlace(kernels, filter_, shape_, to.pixels())),
      left_encoding_(filter_.type() == kTfLiteFloat32 ? compute::Encoding::kFloat32
                     : reads_in_place_                ? compute::Encoding::kInt16
                                                      : kernels.left_integers),
      scaling_(node, to.channels, activation),
      filter_format_(FormatOf(filter_)),
      weights_encoding_(filter_format_.encoding) {
  const int lanes = kernels.lanes;
  const int per_step = 32 / BitsOf(left_encoding_);
  packed_depth_ = shape_.depth;
  if (!reads_in_place_)
    packed_depth_ = static_cast<int>(DivideUp(shape_.depth, per_step) * per_step);
  const auto packed = compute::PackedElements({to.channels, segments, packed_depth_}, lanes);
  traits.weight_bytes = BytesOf(filter_format_.encoding, packed);
  traits.cycles = to.pixels() * packed / (int64_t{2} * per_step * lanes) +
                  to.elements() * (uses_integers() ? 3 : 1) / lanes;
  if (reads_in_place_) traits.cycles += traits.weight_bytes / 16;
  traits.wanted_input = left_encoding_;
  traits.image_quantizing = ImageQuantizingOf(node);
  traits.channel_step = compute::UsualPanel(lanes) * lanes;
  chunk_channels_ = reads_in_place_ ? std::max(to.channels, lanes) : kChunkChannels;
  block_pixels_ = BlockPixels(BytesOf(left_encoding_, from.channels) +
                              int64_t{4} * std::min(to.channels, chunk_channels_));
  block_pixels_ = static_cast<int>(std::min<int64_t>(block_pixels_, to.pixels()));
}

bool GemmLayer::PrepareGemm(graph::WeightStore& store, std::vector<int32_t> segment_offsets) {
  segment_offsets_ = std::move(segment_offsets);
  keeps_sums_ = uses_bytes() ? output.format.encoding == compute::Encoding::kInt16
                             : uses_integers() || (output.channels < kernels_.lanes &&
                                                   !compute::StoresPartly(kernels_.lanes));
  if (keeps_sums_) {
    const int widest = std::min(output.channels, chunk_channels_) + kernels_.lanes;
    sums_at_ = ReserveScratch(sizeof(int32_t) * block_pixels_ * widest);
  }
  if (!(reads_in_place_ ? ReadInPlace(store) : Pack(store))) return false;
  if (uses_bytes() && !is_dynamic_range()) FoldZeroPoint();
  return true;
}

bool GemmLayer::ReadInPlace(graph::WeightStore& store) {
  const void* halves = filter_.stored_halves();
  if (halves != nullptr) weights_encoding_ = compute::Encoding::kFloat16;
  weights_ = static_cast<const char*>(halves != nullptr ? halves : DenseConstant(store, filter_));
  return weights_ != nullptr;
}

bool GemmLayer::Pack(graph::WeightStore& store) {
  const int lanes = kernels_.lanes;
  const auto elements = [&](int columns) {
    return compute::PackedElements({columns, shape_.segments, packed_depth_}, lanes);
  };
  if (left_encoding_ == compute::Encoding::kInt16) {
    const int widest = std::min(compute::WidestPanel(lanes) * lanes, shape_.columns);
    widened_at_ = ReserveScratch(sizeof(int16_t) * elements(widest));
  }
  if (uses_bytes()) row_terms_at_ = ReserveScratch(sizeof(int32_t) * block_pixels_);

  const size_t panel_bytes = BytesOf(filter_format_.encoding, elements(shape_.columns));
  const size_t sum_bytes = uses_bytes() ? sizeof(int32_t) * std::max(shape_.columns, lanes) : 0;
  const int whole_depth = shape_.segments * shape_.depth;
  const compute::Strides strides =
      is_depthwise_ ? compute::Strides{1, shape_.columns} : compute::Strides{whole_depth, 1};
  const auto pack = [&](const void* dense, void* packed) {
    if (!uses_integers()) {
      return compute::PackFloats(lanes, kernels_.pack_vector, static_cast<const float*>(dense),
                                 strides, shape_.columns, whole_depth, static_cast<float*>(packed));
    }
    auto* panels = static_cast<int8_t*>(packed);
    compute::PackBytes(lanes, left_encoding_, static_cast<const uint8_t*>(dense), strides,
                       filter_format_, shape_, panels);
    if (uses_bytes()) SumWeights(panels, reinterpret_cast<int32_t*>(panels + panel_bytes));
  };
  const graph::WeightKey key =
      KeyFor(filter_, is_depthwise_ ? "depthwise panels" : "panels",
             (int64_t{shape_.segments} * 256 + lanes) * 8 + static_cast<int>(left_encoding_));
  weights_ =
      static_cast<const char*>(PackedFrom(store, key, panel_bytes + sum_bytes, filter_, pack));
  if (weights_ == nullptr) return false;
  if (uses_bytes()) weight_sums_ = reinterpret_cast<const int32_t*>(weights_ + panel_bytes);
  return true;
}

// Their product with a row of ones.
void GemmLayer::SumWeights(const void* packed, int32_t* sums) const {
  const int depth = shape_.segments * packed_depth_;
  const std::vector<uint8_t> ones(depth, 1);
  const std::vector<int32_t> zeros(std::max(shape_.columns, kernels_.lanes));
  kernels_.multiply_integers({ones.data(), zeros.data(), 1, zeros.data(), 1, depth, packed,
                              zeros.data(), shape_.columns, sums, 0});
}

// Bytes are multiplied with their zero point still in them, so the bias takes it out again. Sums
// may wrap around on the way, as they do in the kernel.
void GemmLayer::FoldZeroPoint() {
  const uint32_t offsets = uint32_t{1} * shape_.segments * shape_.depth * weight_offset();
  for (int column = 0; column < shape_.columns; ++column) {
    int32_t& bias = scaling_.integer_bias[column];
    bias = static_cast<int32_t>(bias - (weight_sums_[column] + offsets) * input.format.zero_point);
  }
}

void GemmLayer::Multiply(const Job& job, const Block& block) const {
  const int lanes = kernels_.lanes;
  if (uses_bytes() && weight_offset() != 0) {
    compute::GemmParams left = {block.a,         block.row_offsets,
                                block.pixels,    segment_offsets_.data(),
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
      Sum(job, block, chunk, block.out + output.format.Bytes(first), output.channels);
    }
    first = chunk.end;
  }
  epilogue.RunInPlace(block.out, block.first_pixel, block.pixels, job.channels);
}

void GemmLayer::Sum(const Job& job, const Block& block, Range channels, void* out,
                    ptrdiff_t stride) const {
  const void* bias = uses_integers()
                         ? static_cast<const void*>(&scaling_.integer_bias[channels.begin])
                         : &scaling_.float_bias[channels.begin];
  const char* weights = weights_ + BytesOf(weights_encoding_, int64_t{channels.begin} *
                                                                  shape_.segments * packed_depth_);
  if (reads_in_place_) {
    for (ptrdiff_t pixel = 0; pixel < block.pixels; ++pixel) {
      const char* a =
          static_cast<const char*>(block.a) + BytesOf(left_encoding_, block.row_offsets[pixel]);
      compute::GemvParams gemv = {a,
                                  left_encoding_,
                                  {weights, weights_encoding_, shape_.depth, shape_.depth},
                                  channels.size(),
                                  bias,
                                  static_cast<float*>(out) + pixel * stride,
                                  scaling_.limits};
      gemv.byte_format = filter_format_;
      kernels_.gemv(gemv);
    }
    return;
  }
  compute::GemmParams gemm = {
      block.a,       block.row_offsets, block.pixels, segment_offsets_.data(), shape_.segments,
      packed_depth_, weights,           bias,         channels.size(),         out,
      stride,        scaling_.limits};
  if (!uses_integers()) return kernels_.multiply_floats(gemm);
  gemm.weight_offset = weight_offset();
  gemm.widened = reinterpret_cast<int16_t*>(job.scratch + widened_at_);
  if (weight_offset() != 0)
    gemm.row_terms = reinterpret_cast<int32_t*>(job.scratch + row_terms_at_);
  if (!keeps_sums_ && is_dynamic_range()) {
    gemm.dequantization = DequantizationFrom(job, block, channels.begin);
  } else if (!keeps_sums_) {
    gemm.rescaling = RescalingFrom(channels.begin);
  }
  kernels_.multiply_integers(gemm);
}

compute::Rescaling GemmLayer::RescalingFrom(int channel) const {
  return {&scaling_.scales[channel], scaling_.limits, output.format};
}

compute::Dequantization GemmLayer::DequantizationFrom(const Job& job, const Block& block,
                                                      int channel) const {
  return {quantizes_images() ? &job.quantization->scale : block.row_scales,
          quantizes_images() ? 0 : 1,
          uses_bytes() ? weight_sums_ + channel : nullptr,
          &scaling_.scales[channel],
          &scaling_.float_bias[channel],
          scaling_.limits};
}

void GemmLayer::Finish(const Job& job, const Block& block, Range channels, const char* sums,
                       ptrdiff_t stride) const {
  char* out = block.out + output.format.Bytes(channels.begin);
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

}  // namespace gearbox::cpu
