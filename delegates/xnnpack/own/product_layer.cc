#include "delegates/xnnpack/own/product_layer.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace gearbox::xnnpack::own {
namespace {

// Every height of tile divides this.
constexpr int kTileRows = 24;
// How many columns of sums are finished at once: whole panels, at any vector width.
constexpr int kChunkChannels = 64;
// Up to this many pixels, reading the filter once for each beats packing it.
constexpr int kMostPixelsInPlace = 2;

// A block's left side and sums stay in the second-level cache while the weights pass.
int BlockPixels(int64_t pixel_bytes) {
  constexpr int64_t kBlockBytes = 96 << 10;
  return static_cast<int>(std::clamp<int64_t>(kBlockBytes / pixel_bytes / kTileRows, 3, 8)) *
         kTileRows;
}

int RoundUpToEven(int count) { return count + count % 2; }

}  // namespace

ProductLayer::ProductLayer(const simd::Kernels& kernels, const graph::Node& node, const Image& from,
                           const Image& to, TfLiteFusedActivation activation, int segments)
    : Layer(kernels, from, to),
      filter_(node.input(1)),
      is_depthwise_(node.code() == kTfLiteBuiltinDepthwiseConv2d),
      uses_words_(filter_.type() != kTfLiteFloat32),
      shape_{to.channels, segments, static_cast<int>(filter_.elements() / to.channels / segments)},
      scaling_(node, to.channels, activation),
      filter_format_(FormatOf(filter_)) {
  const int lanes = kernels.lanes;
  reads_in_place_ = to.pixels() <= kMostPixelsInPlace && segments == 1 && !is_depthwise_ &&
                    to.channels >= 4 && depth() >= 2 * lanes;
  const auto packed = static_cast<int64_t>(PackedElements(shape_, lanes));
  traits.weight_bytes = packed * static_cast<int64_t>(filter_format_.size());
  traits.cycles = to.pixels() * packed / ((uses_words_ ? 4 : 2) * int64_t{lanes}) +
                  to.elements() * (uses_words_ ? 3 : 1) / lanes;
  if (reads_in_place_) traits.cycles += traits.weight_bytes / 16;
  traits.wanted_input = simd::Format::kWords;
  traits.channel_step = 2 * lanes;
  chunk_channels_ = reads_in_place_ ? std::max(to.channels, lanes) : kChunkChannels;
  block_pixels_ = BlockPixels(int64_t{from.channels} * left_encoding() +
                              int64_t{4} * std::min(to.channels, chunk_channels_));
  block_pixels_ = static_cast<int>(std::min<int64_t>(block_pixels_, to.pixels()));
}

bool ProductLayer::PrepareProduct(WeightStore& store, std::vector<int32_t> segment_offsets) {
  segment_offsets_ = std::move(segment_offsets);
  if (uses_words_ || output.channels < kernels_.lanes) {
    const int widest = std::min(output.channels, chunk_channels_) + kernels_.lanes;
    sums_at_ = ReserveScratch(sizeof(int32_t) * block_pixels_ * widest);
  }
  return reads_in_place_ ? ReadInPlace(store) : Pack(store);
}

bool ProductLayer::ReadInPlace(WeightStore& store) {
  const void* halves = filter_.stored_halves();
  in_place_type_ = uses_words_         ? simd::Dots::kBytes
                   : halves != nullptr ? simd::Dots::kHalves
                                       : simd::Dots::kFloats;
  weights_ = static_cast<const char*>(halves != nullptr ? halves : DenseConstant(store, filter_));
  return weights_ != nullptr;
}

bool ProductLayer::Pack(WeightStore& store) {
  const int lanes = kernels_.lanes;
  const PanelShape stored = shape_;
  if (uses_words_) {
    shape_.depth = RoundUpToEven(depth());
    widened_at_ = ReserveScratch(
        sizeof(int16_t) *
        PackedElements({std::min(3 * lanes, shape_.columns), shape_.segments, depth()}, lanes));
  }
  const int whole_depth = stored.segments * stored.depth;
  const Strides strides = is_depthwise_ ? Strides{1, stored.columns} : Strides{whole_depth, 1};
  const auto pack = [&](const void* dense, void* packed) {
    if (uses_words_) {
      PackBytes(lanes, static_cast<const uint8_t*>(dense), strides, filter_format_, stored,
                static_cast<int8_t*>(packed));
    } else {
      PackFloats(kernels_, static_cast<const float*>(dense), strides, stored.columns, whole_depth,
                 static_cast<float*>(packed));
    }
  };
  const WeightKey key =
      KeyFor(filter_, is_depthwise_ ? "depthwise panels" : "panels", stored.segments * 256 + lanes);
  const size_t bytes = PackedElements(shape_, lanes) * filter_format_.size();
  weights_ = static_cast<const char*>(PackedFrom(store, key, bytes, filter_, pack));
  return weights_ != nullptr;
}

void ProductLayer::Multiply(const Job& job, const Block& block) const {
  const int lanes = kernels_.lanes;
  for (int first = job.channels.begin; first < job.channels.end;) {
    // A last panel of one vector was packed with the one before.
    const bool is_last = job.channels.end - first <= chunk_channels_ + lanes;
    const Range chunk = {first, is_last ? job.channels.end : first + chunk_channels_};
    if (uses_words_ || output.channels < lanes) {
      const int stride = std::max(chunk.size(), lanes);
      Sum(job, block, chunk, job.scratch + sums_at_, stride);
      Finish(block, chunk, job.scratch + sums_at_, stride);
    } else {
      Sum(job, block, chunk, block.out + first * sizeof(float), output.channels);
    }
    first = chunk.end;
  }
  epilogue.RunInPlace(block.out, block.first_pixel, block.pixels, job.channels);
}

void ProductLayer::Sum(const Job& job, const Block& block, Range channels, void* out,
                       ptrdiff_t stride) const {
  const void* bias = uses_words_ ? static_cast<const void*>(&scaling_.integer_bias[channels.begin])
                                 : &scaling_.float_bias[channels.begin];
  const size_t weight_size = in_place_type_ == simd::Dots::kHalves ? 2 : filter_format_.size();
  const char* weights = weights_ + weight_size * channels.begin * shape_.segments * depth();
  if (!reads_in_place_) {
    return (uses_words_ ? kernels_.multiply_words : kernels_.multiply_floats)(
        {block.a, block.row_offsets, block.pixels, segment_offsets_.data(), shape_.segments,
         depth(), weights, bias, channels.size(), out, stride, scaling_.limits,
         128 - filter_format_.zero_point, reinterpret_cast<int16_t*>(job.scratch + widened_at_)});
  }
  for (ptrdiff_t pixel = 0; pixel < block.pixels; ++pixel) {
    const char* a =
        static_cast<const char*>(block.a) + ptrdiff_t{block.row_offsets[pixel]} * left_encoding();
    kernels_.dots({a, in_place_type_, weights, filter_format_, depth(), bias, channels.size(),
                   static_cast<float*>(out) + pixel * stride, scaling_.limits});
  }
}

void ProductLayer::Finish(const Block& block, Range channels, const char* sums,
                          ptrdiff_t stride) const {
  char* out = block.out + channels.begin * output.format.size();
  if (uses_words_ && block.steps == nullptr) {
    return kernels_.requantize({sums, false, stride, &scaling_.scales[channels.begin],
                                scaling_.limits, block.pixels, channels.size(), out,
                                output.channels, output.format});
  }
  for (int pixel = 0; pixel < block.pixels; ++pixel, out += output.pixel_bytes()) {
    const char* row = sums + sizeof(int32_t) * pixel * stride;
    if (!uses_words_) {
      std::memcpy(out, row, output.pixel_bytes());
      continue;
    }
    kernels_.dequantize_row(reinterpret_cast<const int32_t*>(row), block.steps[pixel],
                            &scaling_.scales[channels.begin], &scaling_.float_bias[channels.begin],
                            scaling_.limits, channels.size(), reinterpret_cast<float*>(out));
  }
}

}  // namespace gearbox::xnnpack::own
