// The weights pass once, a chunk of columns at a time, for a few rows or for each panel of many.
// See compute/gemv-inl.h and compute/streamed-inl.h for the two kinds of product.

#include "delegates/cpu/layers/streamed.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <optional>
#include <tuple>
#include <utility>

#include "delegates/cpu/layers/weights.h"
#include "delegates/graph/op_requirements.h"

namespace gearbox::cpu {
namespace {

using compute::Encoding;

// Up to here, a product for each row is faster than one for a whole vector of rows.
constexpr int kMostSingleRows = 4;
// Whole tiles and whole vectors, of any size. The last chunk takes the columns that are left over.
constexpr int kChunkColumns = 48;
constexpr int kWidestChunk = 2 * kChunkColumns;
// Whole panels, which share each chunk of weights, and twice as many if those must be unpacked.
// More would push each other out of the cache.
constexpr int kRowsAtOnce = 64;
// Beyond this, sums of bytes could overflow.
constexpr int kMostDepth = 1 << 16;

std::optional<Encoding> EncodingOf(TfLiteType type) {
  switch (type) {
    case kTfLiteFloat32:
      return Encoding::kFloat32;
    case kTfLiteFloat16:
      return Encoding::kFloat16;
    case kTfLiteInt8:
      return Encoding::kInt8;
    case kTfLiteInt4:
      return Encoding::kInt4;
    case kTfLiteInt2:
      return Encoding::kInt2;
    default:
      return std::nullopt;
  }
}

bool HasUsableScales(graph::Value filter, TensorView stored) {
  if (const TfLiteBlockwiseQuantization* blocks = stored.blockwise()) {
    const int size = blocks->blocksize;
    if (filter.type() == kTfLiteFloat32 || blocks->zero_point >= 0 || blocks->scale < 0 ||
        size < 16 || (size & (size - 1)) != 0 || stored.dim(1) % size != 0) {
      return false;
    }
    const TensorView scales = filter.sibling(blocks->scale);
    return scales.is_constant() && !scales.is_sparse() &&
           scales.elements() == stored.elements() / size &&
           (scales.type() == kTfLiteFloat16 || scales.type() == kTfLiteFloat32);
  }
  const bool is_by_column =
      stored.quantized_axis() == 0 && stored.scales().size() == static_cast<size_t>(stored.dim(0));
  return (stored.scales().size() == 1 || is_by_column) && graph::IsSymmetric(stored);
}

bool HasFittingShapes(const graph::Node& node) {
  const graph::Value filter = node.input(1);
  const graph::Value bias = node.input(2);
  const graph::Value output = node.output();
  return filter.rank() == 2 && output.elements() > 0 && output.shape().last() == filter.dim(0) &&
         node.input(0).elements() == output.elements() / filter.dim(0) * filter.dim(1) &&
         (!bias.present() || (bias.is_constant() && bias.type() == kTfLiteFloat32 &&
                              bias.elements() == filter.dim(0)));
}

Image RowsOf(const graph::Node& node, int channels) {
  return {1, static_cast<int>(node.output().elements() / node.input(1).dim(0)), 1, channels, {}};
}

}  // namespace

PreparedRows::PreparedRows(const compute::Kernels& kernels, int rows, int depth, Encoding encoding,
                           Encoding weights)
    : kernels_(kernels),
      rows_(rows),
      depth_(depth),
      encoding_(encoding),
      planes_(has_panels() ? 1 : compute::PlanesOf(weights)),
      padded_rows_(has_panels() ? compute::VectorsFor(rows, kernels.lanes) * kernels.lanes : rows),
      row_bytes_(BytesOf(encoding, depth)) {}

bool PreparedRows::operator==(const PreparedRows& other) const {
  return std::tie(rows_, depth_, encoding_, planes_) ==
         std::tie(other.rows_, other.depth_, other.encoding_, other.planes_);
}

bool PreparedRows::has_panels() const { return rows_ > kMostSingleRows; }

bool PreparedRows::has_wide_steps() const {
  return kernels_.widen_steps != nullptr && encoding_ == Encoding::kInt8 && depth_ % 8 == 0;
}

size_t PreparedRows::bytes() const { return padded_rows_ * (row_bytes_ + 2 * sizeof(float)); }

void PreparedRows::Prepare(const float* input, int piece, char* scratch, char* prepared) const {
  const int height = has_panels() ? kernels_.lanes : 1;
  const int first = piece * height;
  const int rows = std::min(height, rows_ - first);
  const float* floats = input + int64_t{first} * depth_;
  const void* plain = floats;
  char* out = prepared + first * row_bytes_;
  if (encoding_ != Encoding::kFloat32) {
    std::array<compute::RowScale, compute::kMaxLanes> scales = {};
    char* quantized = has_panels() || planes_ > 1 ? scratch : out;
    kernels_.quantize_rows(floats, rows, depth_, encoding_, quantized, scales.data());
    plain = quantized;
    for (int row = 0; row < height; ++row) {
      *const_cast<float*>(Steps(prepared, first + row)) = scales[row].step;
      *const_cast<float*>(ZeroPoints(prepared, first + row)) =
          static_cast<float>(scales[row].zero_point);
    }
  }
  if (!has_panels()) {
    if (planes_ > 1) kernels_.split_into_planes(plain, encoding_, depth_, planes_, out);
    return;
  }
  if (rows < height) {
    plain = std::memmove(scratch, plain, rows * row_bytes_);
    std::memset(scratch + rows * row_bytes_, 0, (height - rows) * row_bytes_);
  }
  // A step of four bytes moves as one float.
  const int top = first / panel_rows() * panel_rows();
  const auto steps = static_cast<int>(row_bytes_ / 4);
  float* const vectors = reinterpret_cast<float*>(prepared + top * row_bytes_) + (first - top);
  const int width = std::min(panel_rows(), padded_rows_ - top);
  kernels_.pack_vector(static_cast<const float*>(plain), steps, 1, height, steps, vectors, width);
  if (has_wide_steps()) kernels_.widen_steps(vectors, steps, width);
}

std::unique_ptr<StreamedLayer> StreamedLayer::Make(const compute::Kernels& kernels,
                                                   const graph::Node& node) {
  if (node.code() != kTfLiteBuiltinFullyConnected || !graph::CheckOperands(node).ok()) return {};
  const auto& options = node.options<TfLiteFullyConnectedParams>();
  const graph::Value filter = node.input(1);
  const TensorView stored = filter.source();
  if (node.input(0).type() != kTfLiteFloat32 || node.input(0).is_constant() ||
      node.output().type() != kTfLiteFloat32 || !stored.present() || stored.is_sparse() ||
      options.weights_format != kTfLiteFullyConnectedWeightsFormatDefault ||
      options.activation > kTfLiteActRelu6 || !HasFittingShapes(node)) {
    return {};
  }
  const std::optional<Encoding> type = EncodingOf(stored.type());
  if (!type) return {};
  const bool has_floats = *type == Encoding::kFloat32 || *type == Encoding::kFloat16;
  // Weights that a DEQUANTIZE unpacks ask for float arithmetic.
  const Encoding left =
      has_floats || filter.type() == kTfLiteFloat32 ? Encoding::kFloat32 : kernels.left_integers;
  const int depth = filter.dim(1);
  if ((!has_floats && !HasUsableScales(filter, stored)) ||
      (left == Encoding::kFloat32 && *type == Encoding::kInt2) || depth % 4 != 0 ||
      depth > kMostDepth || depth < compute::LeastDepth(*type, left, kernels.lanes) ||
      filter.dim(0) < std::max(kernels.lanes, compute::kMostTileColumns)) {
    return {};
  }
  return std::make_unique<StreamedLayer>(kernels, node, left, *type);
}

StreamedLayer::StreamedLayer(const compute::Kernels& kernels, const graph::Node& node,
                             Encoding left, Encoding type)
    : Layer(kernels, RowsOf(node, node.input(1).dim(1)), RowsOf(node, node.input(1).dim(0))),
      filter_(node.input(1)),
      bias_value_(node.input(2)),
      rows_(kernels, input.height, input.channels, left, type),
      limits_(LimitsOf(node.options<TfLiteFullyConnectedParams>().activation)),
      matrix_{filter_.source().data<const void>(), type, input.channels, input.channels} {
  traits.name = "Streamed";
  traits.is_streamed = true;
  traits.channel_step = kChunkColumns;
  traits.weight_bytes = BytesOf(type, filter_.elements());
  traits.cycles = traits.weight_bytes / 8 +
                  input.height * BytesOf(left, filter_.elements()) / (8 * int64_t{kernels.lanes});
}

bool StreamedLayer::Prepare(graph::WeightStore& store) {
  const TensorView stored = filter_.source();
  if (const TfLiteBlockwiseQuantization* blocks = stored.blockwise()) {
    const TensorView scales = filter_.sibling(blocks->scale);
    matrix_.block = blocks->blocksize;
    matrix_.block_scales = scales.data<const void>();
    matrix_.has_half_scales = scales.type() == kTfLiteFloat16;
    block_scales_at_ =
        ReserveScratch(sizeof(float) * kWidestChunk * (matrix_.depth / matrix_.block));
  } else if (BitsOf(matrix_.type) <= 8) {
    if (!stored.is_per_channel()) own_scales_.assign(output.channels, stored.scale());
    matrix_.scales = own_scales_.empty() ? stored.scales().data() : own_scales_.data();
  }
  if (rows_.has_panels()) {
    unpacked_at_ = ReserveScratch(
        BytesOf(rows_.encoding(), int64_t{compute::kMostTileColumns} * matrix_.depth));
    sums_at_ = ReserveScratch(sizeof(float) * kWidestChunk * 2 * kRowsAtOnce);
  }
  if (rows_.encoding() == Encoding::kInt8) {
    weight_sums_.assign(output.channels, NAN);
    ones_.assign(matrix_.depth, 1);
  }
  if (!bias_value_.present()) return true;
  bias_ = static_cast<const float*>(DenseConstant(store, bias_value_));
  return bias_ != nullptr;
}

void StreamedLayer::Run(const Job& job) const {
  const int most = kRowsAtOnce * (BitsOf(matrix_.type) < BitsOf(rows_.encoding()) ? 2 : 1);
  for (int row = 0, at_once = 0; row < rows_.rows(); row += at_once) {
    const int left = rows_.rows() - row;
    at_once = left < rows_.panel_rows() ? left : std::min(left - left % rows_.panel_rows(), most);
    char* out = job.output.At(row);
    for (int first = job.channels.begin; first < job.channels.end;) {
      const bool is_last = job.channels.end - first < 2 * kChunkColumns;
      const Range chunk = {first, is_last ? job.channels.end : first + kChunkColumns};
      if (rows_.has_panels()) {
        MultiplyPanels(job, {row, row + at_once}, chunk);
      } else {
        MultiplyRows(job, chunk);
      }
      // Here, where the weights that are on their way hide its cost.
      epilogue.RunInPlace(out, row, at_once, chunk);
      first = chunk.end;
    }
  }
}

compute::Matrix StreamedLayer::MatrixFor(const Job& job, Range chunk) const {
  compute::Matrix matrix = matrix_;
  matrix.data = static_cast<const char*>(matrix.data) +
                BytesOf(matrix.type, int64_t{chunk.begin} * matrix.depth);
  if (matrix.scales != nullptr) matrix.scales += chunk.begin;
  if (matrix.block == 0) return matrix;
  const int64_t blocks = matrix.depth / matrix.block;
  const char* stored = static_cast<const char*>(matrix.block_scales) +
                       chunk.begin * blocks * (matrix.has_half_scales ? 2 : 4);
  matrix.block_scales = stored;
  // A single row reads a vector's length beyond its scales, which only the last lack.
  const bool is_padded = (output.channels - chunk.end) * blocks >= kernels_.lanes;
  if (is_padded && !(rows_.has_panels() && matrix.has_half_scales)) return matrix;
  auto* scales = reinterpret_cast<float*>(job.scratch + block_scales_at_);
  if (std::exchange(matrix.has_half_scales, false)) {
    kernels_.widen_halves(reinterpret_cast<const uint16_t*>(stored), chunk.size() * blocks, scales);
  } else {
    std::memcpy(scales, stored, sizeof(float) * chunk.size() * blocks);
  }
  matrix.block_scales = scales;
  return matrix;
}

void StreamedLayer::MultiplyRows(const Job& job, Range chunk) const {
  const char* prepared = job.input.base;
  compute::GemvParams gemv = {nullptr,
                              rows_.encoding(),
                              MatrixFor(job, chunk),
                              chunk.size(),
                              bias_ != nullptr ? bias_ + chunk.begin : nullptr,
                              nullptr,
                              limits_};
  if (!weight_sums_.empty()) gemv.weight_sums = WeightSums(gemv.weights, chunk);
  for (int row = 0; row < rows_.rows(); ++row) {
    gemv.a = rows_.At(prepared, row);
    gemv.out = reinterpret_cast<float*>(job.output.At(row)) + chunk.begin;
    if (gemv.left != Encoding::kFloat32) {
      gemv.row_scale = {*rows_.Steps(prepared, row),
                        static_cast<int32_t>(*rows_.ZeroPoints(prepared, row))};
    }
    kernels_.gemv(gemv);
  }
}

void StreamedLayer::MultiplyPanels(const Job& job, Range rows, Range chunk) const {
  const char* prepared = job.input.base;
  compute::StreamedProduct product = {rows_.At(prepared, rows.begin),
                                      rows_.encoding(),
                                      std::min(rows_.panel_rows(), rows.size()),
                                      MatrixFor(job, chunk),
                                      chunk.size(),
                                      job.scratch + unpacked_at_,
                                      reinterpret_cast<float*>(job.scratch + sums_at_),
                                      static_cast<int>(DivideUp(rows.size(), rows_.panel_rows())),
                                      ptrdiff_t{kWidestChunk} * rows_.panel_rows(),
                                      rows_.has_wide_steps()};
  kernels_.sum_streamed(product);
  if (!weight_sums_.empty()) product.weight_sums = WeightSums(product.weights, chunk);
  if (bias_ != nullptr) product.bias = bias_ + chunk.begin;
  product.limits = limits_;
  product.out_stride = output.channels;
  for (int row = rows.begin; row < rows.end; row += product.rows) {
    product.steps = rows_.Steps(prepared, row);
    product.zero_points = rows_.ZeroPoints(prepared, row);
    product.out = reinterpret_cast<float*>(job.output.At(row)) + chunk.begin;
    kernels_.finish_streamed(product);
    product.sums += product.sums_stride;
  }
}

// Their product with a row of ones, while they are still in the cache.
const float* StreamedLayer::WeightSums(compute::Matrix matrix, Range chunk) const {
  float* sums = &weight_sums_[chunk.begin];
  if (!std::isnan(*sums)) return sums;
  std::array<float, size_t{2} * kChunkColumns> unscaled;
  unscaled.fill(1);
  matrix.scales = unscaled.data();
  kernels_.gemv({ones_.data(), Encoding::kInt8, matrix, chunk.size(), nullptr, sums});
  return sums;
}

}  // namespace gearbox::cpu
