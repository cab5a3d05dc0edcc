// A recurrent product reads all its weights for a few rows, so its speed is that of the cache that
// holds them. The columns are therefore cut into pieces, which are taken forwards in one call and
// backwards in the next: a call begins with those that the last one left in the nearest cache. Each
// thread always has the same pieces, for the same reason.

#include "delegates/cpu/stages/row_programs/product.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>

#include "base/fingerprint.h"
#include "compute/packing.h"
#include "delegates/cpu/layers/image.h"
#include "delegates/cpu/layers/image_ranges.h"
#include "delegates/cpu/layers/weights.h"
#include "delegates/cpu/plan/stage.h"
#include "delegates/graph/op_requirements.h"

namespace gearbox::cpu::rows {
namespace {

using compute::Encoding;

// Whole panels, at any vector width.
constexpr int kChunkColumns = 64;
constexpr int64_t kPieceBytes = 24 << 10;
// Keeps a sum of bytes below 2^29.
constexpr int kMostDepth = 1 << 14;
constexpr int32_t kNoOffset = 0;
// Sets our names of weights apart from others in the store.
constexpr uint64_t kWeightKind = 0x524F5753;

// A last vector is packed in a panel with some of those before it.
int ChunksOf(int columns, int lanes) {
  return std::max(1, (columns - lanes + kChunkColumns - 1) / kChunkColumns);
}

}  // namespace

bool ProductSpec::IsSupported() const {
  for (int index = 0; index < count; ++index) {
    const graph::Value filter = filters[index];
    const graph::Value bias = biases[index];
    if (!filter.is_constant() || filter.rank() != 2 || filter.type() != filters[0].type() ||
        filter.elements() == 0 || filter.elements() > 1 << 26 || filter.dim(1) > kMostDepth ||
        (bias.present() && (!bias.is_constant() || bias.elements() != filter.dim(0) ||
                            bias.type() != (input == kBytes ? kTfLiteInt32 : kTfLiteFloat32)))) {
      return false;
    }
    if (filter.type() == kTfLiteFloat32) continue;
    if (filter.type() != kTfLiteInt8 || !filter.is_quantized() || !graph::IsSymmetric(filter) ||
        (filter.is_per_channel() && filter.quantized_axis() != 0)) {
      return false;
    }
  }
  return true;
}

int64_t ProductSpec::Cycles() const {
  const int64_t bytes =
      count * static_cast<int64_t>(BytesFor(filters[0].type(), filters[0].elements()));
  return bytes * (int64_t{rows} * steps + 3) / 128;
}

bool ProductSpec::operator==(const ProductSpec& other) const {
  return count == 1 && other.count == 1 && node == other.node &&
         filters[0].raw() == other.filters[0].raw() && biases[0].raw() == other.biases[0].raw() &&
         input == other.input && rows == other.rows && steps == other.steps &&
         stride == other.stride && step == other.step;
}

bool Product::Prepare(const compute::Kernels& kernels, const ProductSpec& spec, Workers* workers,
                      graph::WeightStore& store) {
  kernels_ = &kernels;
  workers_ = spec.Cycles() >= kLeastSharedCycles ? workers : nullptr;
  input_ = spec.input;
  if (spec.filters[0].type() == kTfLiteInt8) left_ = kernels.left_integers;
  zero_point_ = spec.zero_point;
  depth_ = spec.depth();
  const int per_step = 32 / BitsOf(left_);
  packed_depth_ = static_cast<int>(DivideUp(depth_, per_step) * per_step);
  columns_ = spec.columns();
  steps_ = spec.steps;

  const int rows = spec.rows * spec.steps;
  offsets_.resize(size_t{2} * rows);
  is_dense_ = true;
  for (int row = 0; row < rows; ++row) {
    const int bytes = row / spec.rows * spec.step + row % spec.rows * spec.stride;
    offsets_[row] = input_ == ProductSpec::kBytes ? bytes : bytes / 4;
    offsets_[rows + row] = row * depth_;
    is_dense_ = is_dense_ && offsets_[row] == row * depth_;
  }
  const int threads = workers_ != nullptr ? workers_->count() : 1;
  pieces_ = static_cast<int>(std::clamp<int64_t>(
      BytesFor(spec.filters[0].type(), int64_t{columns_} * depth_) / kPieceBytes / threads, 1,
      DivideUp(ChunksOf(columns_, kernels.lanes), threads)));
  if (left_ != Encoding::kFloat32) {
    row_scales_at_ = AlignedWithSlack(sizeof(int16_t) * rows * depth_);
    sums_at_ = row_scales_at_ + AlignedWithSlack(sizeof(compute::RowScale) * rows);
    scratch_bytes_ = widened_at_ = sums_at_;
  }
  if (left_ == Encoding::kInt16) {
    widened_at_ += AlignedWithSlack(sizeof(int32_t) * rows * columns_);
    widened_bytes_ = AlignedWithSlack(sizeof(int16_t) * kChunkColumns * packed_depth_);
    scratch_bytes_ = widened_at_ + threads * widened_bytes_;
  }
  if (!Pack(spec, store)) return false;
  ReadScaling(spec);
  return true;
}

// The block holds the panels, and then the sums of their columns. It is never saved in the weight
// cache, whose keys do not cover the constants of a loop's body.
bool Product::Pack(const ProductSpec& spec, graph::WeightStore& store) {
  const size_t panel_bytes =
      BytesFor(spec.filters[0].type(),
               compute::PackedElements({columns_, 1, packed_depth_}, kernels_->lanes));
  first_sums_.resize(size_t{1} * columns_ + compute::kMaxLanes);
  const size_t bytes = panel_bytes + first_sums_.size() * sizeof(int32_t);
  uint64_t name = 0;
  for (int index = 0; index < spec.count; ++index) {
    // Identities alone would confuse the tensors of two subgraphs.
    const TfLiteTensor* source = spec.filters[index].source().raw();
    name = Checksum("product", name + spec.filters[index].identity());
    name += reinterpret_cast<uintptr_t>(source != nullptr ? source->dims : nullptr);
  }
  const uint64_t id = store.Id(kWeightKind, name, bytes);
  const void* block = store.Find(id, /*is_lasting=*/false);
  if (block == nullptr) {
    auto* packed = static_cast<char*>(store.Allocate(bytes));
    if (packed == nullptr || !PackFilters(spec, packed)) return false;
    std::memset(packed + panel_bytes, 0, bytes - panel_bytes);
    // Bytes are multiplied with their zero point still in them, which needs the sums of the
    // weights: their product with a row of ones.
    if (left_ == Encoding::kInt8) {
      const std::vector<uint8_t> ones(packed_depth_, 1);
      kernels_->multiply_integers({ones.data(), &kNoOffset, 1, &kNoOffset, 1, packed_depth_, packed,
                                   first_sums_.data(), columns_, packed + panel_bytes, 0});
    }
    block = store.Keep(id, /*is_lasting=*/false, packed, bytes);
  }
  weights_ = static_cast<const char*>(block);
  weight_sums_ = reinterpret_cast<const int32_t*>(weights_ + panel_bytes);
  return true;
}

// Filters that end where panels do are packed one by one. Others are first put side by side.
bool Product::PackFilters(const ProductSpec& spec, char* packed) const {
  const TfLiteType type = spec.filters[0].type();
  const int each = columns_ / spec.count;
  const int together = each % kChunkColumns == 0 ? 1 : spec.count;
  const size_t filter_bytes = BytesFor(type, int64_t{each} * depth_);
  for (int first = 0; first < spec.count; first += together) {
    const void* dense = together == 1 ? spec.filters[first].stored_data() : nullptr;
    std::unique_ptr<char[]> copy;
    if (dense == nullptr) {
      copy.reset(new (std::nothrow) char[together * filter_bytes]);
      if (copy == nullptr) return false;
      dense = copy.get();
      for (int at = 0; at < together; ++at)
        spec.filters[first + at].ReadConstant(&copy[at * filter_bytes]);
    }
    char* panels = packed + BytesFor(type, int64_t{first} * each * packed_depth_);
    if (type == kTfLiteFloat32) {
      compute::PackFloats(kernels_->lanes, kernels_->pack_vector, static_cast<const float*>(dense),
                          {depth_, 1}, together * each, depth_, reinterpret_cast<float*>(panels));
    } else {
      compute::PackBytes(kernels_->lanes, left_, static_cast<const uint8_t*>(dense), {depth_, 1},
                         {Encoding::kInt8, 0x80, 128}, {together * each, 1, depth_},
                         reinterpret_cast<int8_t*>(panels));
    }
    for (int at = 0; at < together; ++at) graph::ReleaseFromModel(spec.filters[first + at]);
  }
  return true;
}

void Product::ReadScaling(const ProductSpec& spec) {
  bias_.resize(first_sums_.size());
  scales_.resize(first_sums_.size());
  const int each = columns_ / spec.count;
  for (int index = 0, first = 0; index < spec.count; ++index, first += each) {
    if (spec.biases[index].present()) {
      spec.biases[index].ReadConstant(
          input_ == ProductSpec::kBytes ? static_cast<void*>(&first_sums_[first]) : &bias_[first]);
    }
    for (int column = 0; column < each && left_ != Encoding::kFloat32; ++column) {
      scales_[first + column] = spec.filters[index].scale(column);
    }
  }
  if (spec.node != nullptr) {
    OutputScaling scaling(*spec.node);
    first_sums_ = std::move(scaling.integer_bias);
    scales_ = std::move(scaling.scales);
    rescaling_ = {scales_.data(), scaling.limits, FormatOf(spec.node->output())};
  }
  // It may wrap around, as the kernel's sum then does on its way back.
  for (int column = 0; column < columns_ && input_ == ProductSpec::kBytes; ++column) {
    first_sums_[column] =
        static_cast<int32_t>(first_sums_[column] - int64_t{weight_sums_[column]} *
                                                       (zero_point_ + 128 - compute::kProductFlip));
  }
}

void Product::Quantize(const char* in, int rows, char* scratch) const {
  auto* scales = reinterpret_cast<compute::RowScale*>(scratch + row_scales_at_);
  const int together = is_dense_ && input_ == ProductSpec::kFloats ? rows : 1;
  for (int row = 0; row < rows; row += together) {
    char* out = scratch + BytesOf(left_, int64_t{row} * depth_);
    if (input_ == ProductSpec::kBytes) {
      kernels_->recode(in + offsets_[row], {Encoding::kInt8, 0x80, zero_point_ + 128}, depth_,
                       left_, out);
      continue;
    }
    const float* floats = reinterpret_cast<const float*>(in) + offsets_[row];
    if (input_ == ProductSpec::kFloats) {
      kernels_->quantize_rows(floats, together, depth_, left_, out, scales + row);
      continue;
    }
    const compute::Quantization how =
        QuantizationFor(kernels_->find_extremes(floats, depth_), input_ == ProductSpec::kSymmetric);
    kernels_->quantize(floats, depth_, how, left_, out);
    scales[row] = how.scale;
  }
}

void Product::Sum(const compute::GemmParams& gemm) const {
  if (gemm.rows == 1 && left_ != Encoding::kInt8) return kernels_->multiply_one_row(gemm, left_);
  (left_ == Encoding::kFloat32 ? kernels_->multiply_floats : kernels_->multiply_integers)(gemm);
}

void Product::RunPiece(compute::GemmParams gemm, int piece, int thread, char* scratch) const {
  const int pieces = pieces_ * (workers_ != nullptr ? workers_->count() : 1);
  int first = 0;
  if (pieces > 1) {
    const int64_t chunks = ChunksOf(columns_, kernels_->lanes);
    first = static_cast<int>(chunks * piece / pieces) * kChunkColumns;
    if (piece + 1 < pieces)
      gemm.columns = static_cast<int>(chunks * (piece + 1) / pieces) * kChunkColumns;
    gemm.columns -= first;
    if (gemm.columns == 0) return;
  }
  const bool gives_bytes = rescaling_.scales != nullptr;
  void* const out = gemm.out =
      static_cast<char*>(gemm.out) + ptrdiff_t{first} * (gives_bytes ? 1 : 4);
  if (left_ == Encoding::kFloat32) {
    gemm.weights = weights_ + sizeof(float) * first * depth_;
    gemm.bias = &bias_[first];
    return Sum(gemm);
  }
  gemm.weights = weights_ + ptrdiff_t{first} * packed_depth_;
  gemm.bias = &first_sums_[first];
  gemm.widened = reinterpret_cast<int16_t*>(scratch + widened_at_ + thread * widened_bytes_);
  if (gives_bytes) {
    gemm.rescaling = {&scales_[first], rescaling_.limits, rescaling_.format};
  } else if (input_ == ProductSpec::kBytes) {
    return Sum(gemm);
  } else {
    gemm.dequantization = {reinterpret_cast<compute::RowScale*>(scratch + row_scales_at_),
                           1,
                           weight_sums_ + first,
                           &scales_[first],
                           &bias_[first],
                           gemm.limits};
  }
  if (left_ == Encoding::kInt8) return Sum(gemm);
  // The kernel for words does not finish its own sums.
  int32_t* const sums = reinterpret_cast<int32_t*>(scratch + sums_at_) + first;
  gemm.out = sums;
  Sum(gemm);
  if (gives_bytes) {
    return kernels_->requantize(
        {sums, false, columns_, gemm.rescaling, gemm.rows, gemm.columns, out, columns_});
  }
  kernels_->dequantize(sums, columns_, gemm.dequantization, gemm.rows, gemm.columns,
                       static_cast<float*>(out), columns_);
}

void Product::Run(const char* in, int rows, compute::Limits limits, char* out, char* scratch) {
  compute::GemmParams gemm = {
      in,      offsets_.data(), rows,     &kNoOffset, 1,        packed_depth_,
      nullptr, nullptr,         columns_, out,        columns_, limits};
  if (left_ != Encoding::kFloat32) {
    Quantize(in, rows, scratch);
    gemm.a = scratch;
    gemm.row_offsets += offsets_.size() / 2;
  }
  goes_backward_ = !goes_backward_;
  const auto work = [&](int thread) {
    for (int piece = 0; piece < pieces_; ++piece) {
      RunPiece(gemm, thread * pieces_ + (goes_backward_ ? pieces_ - 1 - piece : piece), thread,
               scratch);
    }
  };
  if (workers_ == nullptr) return work(0);
  workers_->Run(work, /*then_sleep=*/false);
}

}  // namespace gearbox::cpu::rows
