// The matrix product behind convolutions and fully connected ops. Pixels are its rows, and output
// channels its columns. The filter is packed once, or read in place if there are only one or two
// pixels. With very few columns, vectors run along the depth instead. Pixels go in blocks that fit
// the second-level cache, and channels in chunks, so that integer sums are rescaled soon after they
// are made. With dot products the left side is bytes and the kernel rescales its own sums. Without,
// the left side is widened to int16, and a second pass rescales.

#include "delegates/cpu/layers/product.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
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

compute::PanelShape ShapeOf(const graph::Node& node, int segments,
                            const std::optional<FilterPart>& part) {
  const graph::Value filter = node.input(1);
  const int64_t channels = node.output().shape().last();
  const int64_t depth = part ? static_cast<int64_t>(part->taps.size()) * filter.shape().last()
                             : filter.elements() / channels;
  return {static_cast<int>(part ? part->columns.size() : channels), segments,
          static_cast<int>(depth / segments)};
}

compute::Encoding LeftEncoding(const compute::Kernels& kernels, TensorView filter, bool in_place) {
  const compute::Encoding own = FormatOf(filter).encoding;
  if (own == compute::Encoding::kInt8) {
    return in_place ? compute::Encoding::kInt16 : kernels.left_integers;
  }
  const bool widens = own == compute::Encoding::kFloat16 && kernels.multiply_halves == nullptr;
  return widens ? compute::Encoding::kFloat32 : own;
}

// A wide step takes about as long as a plain one, and a tile of them takes two more to arrange.
bool SuitsWideSteps(const compute::Kernels& kernels, compute::Encoding left, int64_t pixels,
                    const compute::PanelShape& shape) {
  const int64_t bytes = BytesOf(left, shape.depth);
  // Floats cannot be padded with zero weights, which would turn an infinity into NaN.
  const bool has_kernel =
      left == compute::Encoding::kBFloat16
          ? kernels.bfloat16->multiply_wide != nullptr && bytes % 8 == 0
          : left == compute::Encoding::kInt8 && kernels.multiply_wide_bytes != nullptr;
  return has_kernel && pixels > 1 && shape.segments * (DivideUp(bytes, 4) - DivideUp(bytes, 8)) > 2;
}

template <typename T>
void KeepColumnsOf(const FilterPart& part, std::vector<T>& by_channel) {
  if (by_channel.empty()) return;
  std::vector<T> by_column(part.columns.size() + compute::kMaxLanes);
  for (size_t column = 0; column < part.columns.size(); ++column) {
    by_column[column] = by_channel[part.columns[column].channel];
  }
  by_channel = std::move(by_column);
}

}  // namespace

Product::Product(const compute::Kernels& kernels, const graph::Node& node, int64_t pixels,
                 int segments, std::optional<FilterPart> part)
    : kernels_(kernels),
      filter_(node.input(1)),
      part_(std::move(part)),
      is_depthwise_(node.code() == kTfLiteBuiltinDepthwiseConv2d),
      pixels_(pixels),
      shape_(ShapeOf(node, segments, part_)),
      method_(ChooseMethod()),
      left_encoding_(LeftEncoding(kernels, filter_, method_ == Method::kInPlace)),
      packed_depth_(shape_.depth),
      scaling_(node),
      image_quantizing_(ImageQuantizingOf(node)),
      filter_format_(FormatOf(filter_)),
      weights_encoding_(filter_format_.encoding),
      chunk_channels_(method_ != Method::kPanels ? std::max(shape_.columns, kernels.lanes)
                                                 : kChunkChannels) {
  if (part_) {
    KeepColumnsOf(*part_, scaling_.float_bias);
    KeepColumnsOf(*part_, scaling_.integer_bias);
    KeepColumnsOf(*part_, scaling_.scales);
  }
  if (method_ == Method::kPanels) {
    shape_.has_wide_steps = SuitsWideSteps(kernels, left_encoding_, pixels, shape_);
    const int per_step = left_encoding_ == compute::Encoding::kFloat16
                             ? 1
                             : (shape_.has_wide_steps ? 64 : 32) / BitsOf(left_encoding_);
    packed_depth_ = static_cast<int>(DivideUp(shape_.depth, per_step) * per_step);
  }
  block_pixels_ = BlockPixels(BytesOf(left_encoding_, is_depthwise_ ? 1 : filter_.shape().last()) +
                              int64_t{4} * std::min(shape_.columns, chunk_channels_));
  block_pixels_ = static_cast<int>(std::min<int64_t>(block_pixels_, pixels));
}

Product::Method Product::ChooseMethod() const {
  if (is_depthwise_ || BitsPerElement(filter_.type()) == 16) return Method::kPanels;
  const int lanes = kernels_.lanes;
  const bool is_float = filter_.type() == kTfLiteFloat32;
  // For a pixel or two, reading the filter once for each beats packing it. But dot products need
  // it packed, and that pays while the filter stays in the cache. Arm's words are slower than
  // memory.
  const bool suits_dots = kernels_.left_integers == compute::Encoding::kInt8 && !is_float &&
                          (compute::kIsArm64 || filter_.elements() <= 128 << 10);
  if (pixels_ <= 2 && !part_ && !suits_dots && shape_.segments == 1 && shape_.columns >= 4 &&
      shape_.depth >= 2 * lanes) {
    return Method::kInPlace;
  }
  if (!is_float) return Method::kPanels;
  const bool pairs =
      kernels_.multiply_pairs != nullptr && compute::SuitsPairs(shape_.columns, shape_.depth);
  // Both in multiplications for a pixel. Adding up the lanes of a sum takes as long as six.
  const int64_t across_columns = int64_t{shape_.segments} * shape_.depth / (pairs ? 2 : 1);
  const int64_t along_depth =
      shape_.columns * (int64_t{shape_.segments} * compute::VectorsFor(shape_.depth, lanes) + 6);
  if (shape_.columns < lanes && 5 * along_depth < 4 * across_columns) return Method::kFewColumns;
  return pairs ? Method::kPairs : Method::kPanels;
}

int64_t Product::PackedElements(int columns) const {
  return compute::PackedElements(
      {columns, shape_.segments, packed_depth_},
      method_ == Method::kFewColumns ? 1 : kernels_.lanes / (method_ == Method::kPairs ? 2 : 1));
}

void Product::Describe(Layer::Traits& traits) const {
  const int lanes = kernels_.lanes;
  const int64_t packed = PackedElements(shape_.columns);
  const int64_t bytes = BytesOf(filter_format_.encoding, packed);
  traits.weight_bytes += bytes;
  traits.cycles += pixels_ * packed * BitsOf(left_encoding_) /
                       (int64_t{shape_.has_wide_steps ? 128 : 64} * lanes) +
                   pixels_ * std::max(shape_.columns, lanes) * (uses_integers() ? 2 : 1) / lanes;
  if (method_ == Method::kInPlace) traits.cycles += bytes / 16;
  traits.wanted_input = left_encoding_;
  traits.outputs = uses_bytes() ? Layer::Outputs::kAnyBytes : Layer::Outputs::kAny;
  traits.image_quantizing = image_quantizing_;
  traits.channel_step = part_ || method_ == Method::kPairs ? 0 : compute::UsualPanel(lanes) * lanes;
}

bool Product::Prepare(Layer& layer, graph::WeightStore& store, FilterReader& filter,
                      std::vector<int32_t> segment_offsets) {
  const int lanes = kernels_.lanes;
  segment_offsets_ = std::move(segment_offsets);
  output_format_ = layer.output.format;
  const bool would_overrun =
      shape_.columns < lanes && !compute::StoresPartly(lanes) && method_ != Method::kFewColumns;
  keeps_sums_ = would_overrun ||
                (uses_bytes() ? !is_dynamic_range() && !scaling_.only_shrinks() : uses_integers());
  size_t scratch_bytes = 0;
  const auto reserve = [&scratch_bytes](size_t bytes) {
    return std::exchange(scratch_bytes, scratch_bytes + AlignedWithSlack(bytes));
  };
  if (keeps_sums_) {
    const int widest = std::min(shape_.columns, chunk_channels_) + lanes;
    sums_at_ = reserve(sizeof(int32_t) * block_pixels_ * widest);
  }
  if (left_encoding_ == compute::Encoding::kInt16 && method_ == Method::kPanels &&
      !has_word_weights()) {
    const int widest = std::min(compute::WidestPanel(lanes) * lanes, shape_.columns);
    widened_at_ = reserve(sizeof(int16_t) * PackedElements(widest));
  }
  if (widens_halves()) {
    const int widest = std::min(shape_.columns, chunk_channels_ + lanes);
    widened_at_ = reserve(sizeof(float) * PackedElements(widest));
  }
  if (uses_bytes()) row_terms_at_ = reserve(sizeof(int32_t) * block_pixels_);
  layer.scratch_bytes = std::max(layer.scratch_bytes, scratch_bytes);

  if (!(method_ == Method::kInPlace ? ReadInPlace(store) : Pack(store, filter))) return false;
  if (uses_bytes() && !is_dynamic_range()) PrepareBias(layer.input.format.zero_point);
  part_.reset();
  return true;
}

bool Product::TakeSum(compute::Limits limits) {
  if (uses_integers() || !compute::StoresPartly(kernels_.lanes) || method_ > Method::kPairs ||
      scaling_.limits.has_min() || scaling_.limits.has_max()) {
    return false;
  }
  scaling_.limits = limits;
  return true;
}

bool Product::ReadInPlace(graph::WeightStore& store) {
  const void* halves = filter_.stored_halves();
  if (halves != nullptr) weights_encoding_ = compute::Encoding::kFloat16;
  weights_ = static_cast<const char*>(halves != nullptr ? halves : DenseConstant(store, filter_));
  return weights_ != nullptr;
}

bool Product::Pack(graph::WeightStore& store, FilterReader& filter) {
  const int lanes = kernels_.lanes;
  const size_t panel_bytes = BytesOf(filter_format_.encoding, PackedElements(shape_.columns));
  // After the panels come the sums of their columns, and on Arm the sums of their magnitudes.
  const size_t sums = uses_bytes() ? std::max(shape_.columns, lanes) : 0;
  const size_t sum_bytes = sizeof(int32_t) * sums * (compute::kIsArm64 ? 2 : 1);
  std::string form = absl::StrCat(is_depthwise_ ? "depthwise " : "", "product ",
                                  static_cast<int>(method_), shape_.has_wide_steps ? " wide" : "");
  if (part_) {
    absl::StrAppend(&form, " ", part_->columns[0].channel, " ", shape_.columns, " ",
                    part_->columns.back().shift);
    for (const auto [y, x] : part_->taps) absl::StrAppend(&form, " ", y, ",", x);
  }
  const graph::WeightKey key =
      KeyFor(filter_, form,
             (int64_t{shape_.segments} * 256 + lanes) * 8 + static_cast<int>(left_encoding_));
  weights_ = static_cast<const char*>(store.Get(key, panel_bytes + sum_bytes, [&](void* packed) {
    const char* dense = filter.Dense();
    if (dense == nullptr) return false;
    std::vector<char> gathered(part_ ? panel_bytes : 0);
    if (part_) GatherPart(dense, gathered.data());
    if (part_) dense = gathered.data();
    PackDense(dense, packed);
    if (uses_bytes()) {
      auto* const after = reinterpret_cast<int32_t*>(static_cast<char*>(packed) + panel_bytes);
      SumWeights(packed, after);
      if constexpr (compute::kIsArm64) SumMagnitudes(dense, after + sums);
    }
    return true;
  }));
  if (weights_ == nullptr) return false;
  if (uses_bytes()) weight_sums_ = reinterpret_cast<const int32_t*>(weights_ + panel_bytes);
  return true;
}

void Product::GatherPart(const char* filter, char* dense) const {
  const size_t tap_bytes = BytesFor(filter_.type(), filter_.dim(3));
  const int height = filter_.dim(1);
  const int width = filter_.dim(2);
  const auto zero = static_cast<char>(filter_format_.zero_point ^ filter_format_.flip);
  for (const auto [channel, shift] : part_->columns) {
    for (const auto [y, unshifted] : part_->taps) {
      const int x = unshifted + shift;
      dense = x < 0 || x >= width
                  ? std::fill_n(dense, tap_bytes, zero)
                  : std::copy_n(filter + ((int64_t{channel} * height + y) * width + x) * tap_bytes,
                                tap_bytes, dense);
    }
  }
}

void Product::PackDense(const void* dense, void* packed) const {
  const int depth = shape_.segments * shape_.depth;
  const compute::Strides strides =
      is_depthwise_ ? compute::Strides{1, shape_.columns} : compute::Strides{depth, 1};
  if (method_ == Method::kFewColumns) {
    std::memcpy(packed, dense, sizeof(float) * shape_.columns * depth);
  } else if (method_ == Method::kPairs) {
    compute::PackPairs(static_cast<const float*>(dense), depth, shape_.columns, depth,
                       static_cast<float*>(packed));
  } else if (BitsOf(filter_format_.encoding) == 16) {
    compute::PackHalves(kernels_.lanes, filter_format_.encoding, dense, shape_, packed);
  } else if (uses_integers()) {
    compute::PackBytes(kernels_.lanes, left_encoding_, static_cast<const uint8_t*>(dense), strides,
                       filter_format_, shape_, static_cast<int8_t*>(packed));
  } else {
    compute::PackFloats(kernels_.lanes, kernels_.pack_vector, static_cast<const float*>(dense),
                        strides, shape_.columns, depth, static_cast<float*>(packed));
  }
}

// Their product with a row of ones.
void Product::SumWeights(const void* packed, int32_t* sums) const {
  const int depth = shape_.segments * packed_depth_;
  const std::vector<uint8_t> ones(depth, 1);
  const std::vector<int32_t> zeros(std::max(shape_.columns, kernels_.lanes));
  MultiplyIntegers({ones.data(), zeros.data(), 1, zeros.data(), 1, depth, packed, zeros.data(),
                    shape_.columns, sums, 0});
}

void Product::SumMagnitudes(const char* dense, int32_t* sums) const {
  const int64_t depth = int64_t{shape_.segments} * shape_.depth;
  std::fill_n(sums, std::max(shape_.columns, kernels_.lanes), 0);
  if (is_dynamic_range()) return;
  const auto magnitude = [format = filter_format_](char byte) {
    return static_cast<uint32_t>(
        std::abs((static_cast<uint8_t>(byte) ^ format.flip) - format.zero_point));
  };
  for (int column = 0; column < shape_.columns; ++column) {
    uint32_t sum = 0;
    if (is_depthwise_) {
      for (int64_t at = 0; at < depth; ++at) sum += magnitude(dense[at * shape_.columns + column]);
    } else {
      for (int64_t at = 0; at < depth; ++at) sum += magnitude(dense[column * depth + at]);
    }
    sums[column] = static_cast<int32_t>(sum);
  }
}

// The largest sum has the highest input under each weight of one sign, and the lowest under the
// rest.
bool Product::KeepsSumsSmall(int zero_point) const {
  const int64_t depth = int64_t{shape_.segments} * shape_.depth;
  if (!compute::kIsArm64 || keeps_sums_ || depth > 1 << 20) return false;
  const int32_t* magnitudes = weight_sums_ + std::max(shape_.columns, kernels_.lanes);
  for (int column = 0; column < shape_.columns; ++column) {
    const int64_t excess = std::abs(weight_sums_[column] + depth * weight_offset());
    const int64_t twice =
        int64_t{255} * magnitudes[column] + std::abs(255 - 2 * zero_point) * excess;
    if (!scaling_.KeepsSmall(column, twice / 2)) return false;
  }
  return true;
}

// Bytes are multiplied with their zero point still in them, so the bias takes it out again. Sums
// may wrap around on the way, as they do in the kernel.
void Product::PrepareBias(int zero_point) {
  const int64_t depth = int64_t{shape_.segments} * shape_.depth;
  sums_are_small_ = KeepsSumsSmall(zero_point);
  const auto offsets = static_cast<uint32_t>(depth * weight_offset());
  for (int column = 0; column < shape_.columns; ++column) {
    int32_t& bias = scaling_.integer_bias[column];
    bias = static_cast<int32_t>(
        bias - (weight_sums_[column] + offsets) * (zero_point - compute::kProductFlip) +
        (sums_are_small_ ? compute::kRounderBits : 0));
  }
}

void Product::Multiply(const Job& job, const Block& block, Range columns) const {
  const int lanes = kernels_.lanes;
  if (uses_bytes() && weight_offset() != 0) {
    compute::GemmParams left = {block.a,         block.row_offsets,
                                block.pixels,    segment_offsets_.data(),
                                shape_.segments, shape_.depth};
    left.weight_offset = weight_offset();
    kernels_.sum_rows(left, reinterpret_cast<int32_t*>(job.scratch + row_terms_at_));
  }
  // Such a product needs no scratch for each chunk, and a call costs as much as a panel.
  const bool is_one_chunk = block.pixels == 1 && uses_bytes() && !keeps_sums_;
  for (int first = columns.begin; first < columns.end;) {
    // A last vector was packed in a panel with some of those before it.
    const bool is_last = is_one_chunk || columns.end - first <= chunk_channels_ + lanes;
    const Range chunk = {first, is_last ? columns.end : first + chunk_channels_};
    if (keeps_sums_) {
      const int stride = std::max(chunk.size(), lanes);
      Sum(job, block, chunk, job.scratch + sums_at_, stride);
      Finish(job, block, chunk, job.scratch + sums_at_, stride);
    } else {
      Sum(job, block, chunk, block.out + output_format_.Bytes(first), block.out_stride);
    }
    first = chunk.end;
  }
}

void Product::Sum(const Job& job, const Block& block, Range channels, void* out,
                  ptrdiff_t stride) const {
  const void* bias = uses_integers()
                         ? static_cast<const void*>(&scaling_.integer_bias[channels.begin])
                         : &scaling_.float_bias[channels.begin];
  const char* weights = weights_ + BytesOf(weights_encoding_, int64_t{channels.begin} *
                                                                  shape_.segments * packed_depth_);
  if (method_ == Method::kInPlace) {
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
  if (block.addend.columns > channels.begin) {
    gemm.addend = {block.addend.data + channels.begin, block.addend.stride,
                   block.addend.columns - channels.begin};
  }
  if (method_ == Method::kPairs) return kernels_.multiply_pairs(gemm);
  if (method_ == Method::kFewColumns) return kernels_.multiply_few_columns(gemm);
  if (left_encoding_ == compute::Encoding::kBFloat16) {
    const compute::BFloat16Kernels& narrow = *kernels_.bfloat16;
    return (shape_.has_wide_steps ? narrow.multiply_wide : narrow.multiply)(gemm);
  }
  if (left_encoding_ == compute::Encoding::kFloat16) return kernels_.multiply_halves(gemm);
  if (widens_halves()) {
    auto* widened = reinterpret_cast<float*>(job.scratch + widened_at_);
    kernels_.widen_halves(reinterpret_cast<const uint16_t*>(weights),
                          PackedElements(channels.size()), widened);
    gemm.weights = widened;
  }
  if (!uses_integers()) return kernels_.multiply_floats(gemm);
  if (has_word_weights()) return kernels_.multiply_words(gemm);
  gemm.weight_offset = weight_offset();
  gemm.widened = reinterpret_cast<int16_t*>(job.scratch + widened_at_);
  if (weight_offset() != 0)
    gemm.row_terms = reinterpret_cast<int32_t*>(job.scratch + row_terms_at_);
  if (!keeps_sums_ && is_dynamic_range()) {
    gemm.dequantization = DequantizationFrom(job, block, channels.begin);
  } else if (!keeps_sums_) {
    gemm.rescaling = RescalingFrom(channels.begin);
  }
  MultiplyIntegers(gemm);
}

void Product::MultiplyIntegers(const compute::GemmParams& gemm) const {
  (shape_.has_wide_steps ? kernels_.multiply_wide_bytes : kernels_.multiply_integers)(gemm);
}

compute::Rescaling Product::RescalingFrom(int channel) const {
  return {&scaling_.scales[channel], scaling_.limits, output_format_, sums_are_small_};
}

compute::Dequantization Product::DequantizationFrom(const Job& job, const Block& block,
                                                    int channel) const {
  const bool by_image = image_quantizing_ != ImageQuantizing::kNone;
  return {by_image ? &job.quantization->scale : block.row_scales,
          by_image ? 0 : 1,
          uses_bytes() ? weight_sums_ + channel : nullptr,
          &scaling_.scales[channel],
          &scaling_.float_bias[channel],
          scaling_.limits};
}

void Product::Finish(const Job& job, const Block& block, Range channels, const char* sums,
                     ptrdiff_t stride) const {
  char* out = block.out + output_format_.Bytes(channels.begin);
  if (is_dynamic_range()) {
    return kernels_.dequantize(reinterpret_cast<const int32_t*>(sums), stride,
                               DequantizationFrom(job, block, channels.begin), block.pixels,
                               channels.size(), reinterpret_cast<float*>(out), block.out_stride);
  }
  if (uses_integers()) {
    return kernels_.requantize({sums, false, stride, RescalingFrom(channels.begin), block.pixels,
                                channels.size(), out, block.out_stride});
  }
  for (int pixel = 0; pixel < block.pixels; ++pixel, out += sizeof(float) * block.out_stride) {
    std::memcpy(out, sums + sizeof(float) * pixel * stride, sizeof(float) * channels.size());
  }
}

}  // namespace gearbox::cpu
