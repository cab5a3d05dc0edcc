// Fused attention: softmax(scale * q k^T + mask) v. As separate ops, this writes and reads the
// whole matrix of scores several times. Here a few queries pass at a time, and their scores are
// multiplied, masked, exponentiated and multiplied by the values while they are still in the cache.
// Only the keys that the mask leaves open take part. Strides let it read and write the heads where
// they lie, so the transposes around attention cost nothing. The queries of a whole group of heads
// are the *rows* that meet one head of keys and values.
//
// With many rows, the keys and values of a head are packed, once and as far as they are needed.
// With few, as when a language model decodes a token, each row reads them in place.

#include "delegates/cpu/stages/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "delegates/graph/fusion.h"
#include "delegates/graph/strided_view.h"

namespace gearbox::cpu {
namespace {

using compute::Elementwise;
using graph::AttentionOptions;
using graph::AttentionStrides;

constexpr int kRowsAtOnce = 12;
constexpr int kMostRowsInPlace = 8;
// Keys are packed in chunks of this many.
constexpr int kChunkKeys = 64;

// In rows of the mask.
AttentionStrides MaskStrides(TensorView mask, int64_t group) {
  Shape shape = mask.shape().Extended(4);
  shape[3] = 1;
  const Shape by = *graph::StridedView(shape.elements()).Strides(shape);
  return {by[0], by[1] * group, by[1], by[2], 0, 0};
}

// What is the same however the two products are made.
class Attention : public Stage {
 public:
  absl::Status Run(int task, bool /*resumes*/, char* scratch) override {
    // Each part of a head packs its keys and values again, so heads stay whole if they can.
    const auto edge = [this](int64_t at) {
      return divides_heads_ ? heads_ * blocks_ * at / tasks : heads_ * at / tasks * blocks_;
    };
    Block block = {scratch};
    for (int64_t piece = edge(task); piece < edge(task + 1); ++piece) {
      if (piece % blocks_ == 0) block.packed = {};
      block.head = piece / blocks_;
      block.first_row = rows_ * (piece % blocks_) / blocks_;
      block.rows = static_cast<int>(rows_ * (piece % blocks_ + 1) / blocks_ - block.first_row);
      block.keys = OpenKeys(block);
      if (Attend(block)) continue;
      block.keys = {0, keys_};
      Attend(block);
    }
    return absl::OkStatus();
  }

 protected:
  struct Block {
    char* scratch;
    int64_t head = 0;  // Counted through the whole batch.
    int64_t first_row = 0;
    int rows = 0;
    Range keys = {};
    Range packed = {};  // The chunks of this head that the scratch holds.
  };

  Attention(const compute::Kernels& kernels, const graph::Node& node, const MaskRanges* ranges,
            Operands& operands)
      : kernels_(kernels),
        sizes_(node.options<AttentionOptions>()),
        keys_(static_cast<int>(sizes_.keys)),
        depth_(static_cast<int>(sizes_.depth)),
        value_depth_(static_cast<int>(sizes_.value_depth)),
        score_stride_(static_cast<int>(AlignedWithSlack(sizeof(float) * keys_) / sizeof(float))),
        q_(operands.Read(node.input(0))),
        k_(operands.Read(node.input(1))),
        v_(operands.Read(node.input(2))),
        output_(operands.Write(node.output())),
        heads_(sizes_.batch * sizes_.heads),
        rows_(sizes_.group * sizes_.queries),
        ranges_(ranges) {
    name = "Attention";
    if (ranges == nullptr) return;
    mask_ = operands.Read(node.input(3));
    mask_strides_ = MaskStrides(node.input(3), sizes_.group);
    is_boolean_ = node.input(3).type() == kTfLiteBool;
  }

  // The scores come first in the scratch.
  void Divide(int rows_at_once, int threads, double cycles_per_score) {
    blocks_ = DivideUp(rows_, rows_at_once);
    scratch_bytes = sizeof(float) * rows_at_once * score_stride_;
    if (threads == 1 ||
        static_cast<double>(heads_ * rows_) * keys_ * cycles_per_score < kLeastSharedCycles) {
      return;
    }
    divides_heads_ = heads_ % threads != 0 && heads_ < int64_t{4} * threads;
    tasks = static_cast<int>(divides_heads_ ? std::min<int64_t>(heads_ * blocks_, threads)
                                            : std::min<int64_t>(heads_, int64_t{8} * threads));
  }

  // Writes the scaled products of the block's queries and keys, at their keys' positions.
  virtual void Score(Block& block) const = 0;
  // Writes the block's results, from the scores' exponentials and the inverses of their sums.
  virtual void Combine(const Block& block, const float* shares) const = 0;

  // Neighbouring rows belong to the same token, so that their masks are alike.
  int64_t OffsetOf(const AttentionStrides& strides, int64_t head, int64_t row = 0) const {
    return strides.offset + head / sizes_.heads * strides.batch +
           head % sizes_.heads * strides.head + row % sizes_.group * strides.member +
           row / sizes_.group * strides.token;
  }
  float* At(const Buffer* buffer, const AttentionStrides& strides, int64_t head,
            int64_t row = 0) const {
    return reinterpret_cast<float*>(buffer->data) + OffsetOf(strides, head, row);
  }
  float* ScoresOf(const Block& block, int row) const {
    return reinterpret_cast<float*>(block.scratch) + ptrdiff_t{row} * score_stride_;
  }

  void Scale(const float* in, int64_t count, float factor, float* out) const {
    kernels_.elementwise({Elementwise::kMul, in, out, 1, count, 0, &factor, 0, true});
  }

  const compute::Kernels& kernels_;
  AttentionOptions sizes_;
  int keys_;
  int depth_;
  int value_depth_;
  int score_stride_;
  const Buffer* q_;
  const Buffer* k_;
  const Buffer* v_;
  const Buffer* output_;

 private:
  int64_t MaskRow(const Block& block, int row) const {
    return OffsetOf(mask_strides_, block.head, block.first_row + row);
  }

  Range OpenKeys(const Block& block) const {
    if (ranges_ == nullptr) return {0, keys_};
    Range all = {keys_, 0};
    for (int row = 0; row < block.rows; ++row) {
      const Range open = ranges_->KeysOf(MaskRow(block, row));
      all = {std::min(all.begin, open.begin), std::max(all.end, open.end)};
    }
    return all;
  }

  // cap * tanh(s) is 2 cap * logistic(2 s) - cap.
  void Cap(float* scores, int count) const {
    const float shift = -sizes_.cap;
    Scale(scores, count, 2, scores);
    kernels_.elementwise({Elementwise::kLogistic, scores, scores, 1, count, 0});
    Scale(scores, count, 2 * sizes_.cap, scores);
    kernels_.elementwise({Elementwise::kAdd, scores, scores, 1, count, 0, &shift, 0, true});
  }

  void Mask(float* scores, int64_t mask_row, Range keys) const {
    const int64_t first = mask_row * keys_ + keys.begin;
    if (is_boolean_) {
      return kernels_.fill_masked(reinterpret_cast<const uint8_t*>(mask_->data) + first,
                                  sizes_.masks_when, sizes_.fill, keys.size(), scores);
    }
    kernels_.elementwise({Elementwise::kAdd, scores, scores, 1, keys.size(), 0,
                          reinterpret_cast<const float*>(mask_->data) + first});
  }

  Range WeightedKeys(const Block& block) const {
    Range all = {keys_, 0};
    for (int row = 0; row < block.rows; ++row) {
      const int first = block.keys.begin;
      const compute::OpenKeys open =
          kernels_.find_open_keys(ScoresOf(block, row) + first, block.keys.size(), kVanishing);
      all = {std::min(all.begin, first + open.begin), std::max(all.end, first + open.end)};
    }
    return all;
  }

  // False if keys outside the block's may matter after all.
  bool Attend(Block& block) const {
    Score(block);
    const bool skips_keys = block.keys.size() < keys_;
    std::array<int64_t, kRowsAtOnce> mask_rows;
    bool suppresses_keys = false;
    for (int row = 0; row < block.rows; ++row) {
      float* scores = ScoresOf(block, row) + block.keys.begin;
      if (sizes_.cap > 0) Cap(scores, block.keys.size());
      if (mask_ == nullptr) continue;
      mask_rows[row] = MaskRow(block, row);
      Mask(scores, mask_rows[row], block.keys);
      suppresses_keys |= ranges_->SuppressesKeys(mask_rows[row]);
    }
    if (suppresses_keys) block.keys = WeightedKeys(block);
    std::array<float, kRowsAtOnce> shares;
    for (int row = 0; row < block.rows; ++row) {
      const compute::Exponentials powers =
          kernels_.exponentiate(ScoresOf(block, row) + block.keys.begin, block.keys.size());
      if (skips_keys && !ranges_->MaySkip(mask_rows[row], powers.max, sizes_.fill)) return false;
      // The softmax's division comes last, where there are fewer numbers.
      shares[row] = 1 / powers.sum;
    }
    Combine(block, shares.data());
    return true;
  }

  int64_t heads_;
  int64_t rows_;
  int64_t blocks_ = 1;  // Of each head's rows. They do not depend on the number of threads.
  bool divides_heads_ = false;
  const MaskRanges* ranges_;
  const Buffer* mask_ = nullptr;
  AttentionStrides mask_strides_ = {};
  bool is_boolean_ = false;
};

class InPlaceAttention : public Attention {
 public:
  InPlaceAttention(const compute::Kernels& kernels, const graph::Node& node,
                   const MaskRanges* ranges, int threads, Operands& operands)
      : Attention(kernels, node, ranges, operands) {
    Divide(1, threads, (depth_ + value_depth_) / 4.0);
  }

  static bool Suits(const compute::Kernels& kernels, const AttentionOptions& sizes) {
    const auto has_dense_axis = [](const AttentionStrides& by) {
      return by.depth == 1 || by.token == 1;
    };
    return sizes.group * sizes.queries <= kMostRowsInPlace && sizes.depth >= kernels.lanes &&
           has_dense_axis(sizes.k) && has_dense_axis(sizes.v);
  }

 private:
  // out = factor * row * matrix, where one of the matrix's strides is 1.
  void Multiply(const float* row, int depth, const float* matrix, compute::Strides strides,
                int columns, float factor, float* out) const {
    if (strides.depth != 1) {
      kernels_.add_weighted_rows(row, depth, matrix, strides.depth, columns, out);
      return Scale(out, columns, factor, out);
    }
    constexpr auto kFloat = compute::Encoding::kFloat32;
    kernels_.gemv({row,
                   kFloat,
                   {matrix, kFloat, depth, static_cast<ptrdiff_t>(strides.column)},
                   columns,
                   nullptr,
                   out,
                   {},
                   {factor}});
  }

  void Score(Block& block) const override {
    Multiply(At(q_, sizes_.q, block.head, block.first_row), depth_,
             At(k_, sizes_.k, block.head) + block.keys.begin * sizes_.k.token,
             {sizes_.k.token, sizes_.k.depth}, block.keys.size(), sizes_.scale,
             ScoresOf(block, 0) + block.keys.begin);
  }

  void Combine(const Block& block, const float* shares) const override {
    Multiply(ScoresOf(block, 0) + block.keys.begin, block.keys.size(),
             At(v_, sizes_.v, block.head) + block.keys.begin * sizes_.v.token,
             {sizes_.v.depth, sizes_.v.token}, value_depth_, *shares,
             At(output_, sizes_.output, block.head, block.first_row));
  }
};

class PackedAttention : public Attention {
 public:
  PackedAttention(const compute::Kernels& kernels, const graph::Node& node,
                  const MaskRanges* ranges, int threads, Operands& operands)
      : Attention(kernels, node, ranges, operands),
        result_stride_(Padded(value_depth_)),
        zeros_(std::max(kChunkKeys, result_stride_)) {
    Divide(kRowsAtOnce, threads, (depth_ + value_depth_ + 24.0) / (2 * kernels.lanes));
    const auto reserve = [this](int64_t floats) {
      return std::exchange(scratch_bytes, scratch_bytes + AlignedWithSlack(sizeof(float) * floats));
    };
    keys_at_ = reserve(int64_t{Padded(keys_)} * depth_);
    values_at_ = reserve(int64_t{keys_} * result_stride_);
    results_at_ = reserve(int64_t{kRowsAtOnce} * result_stride_);
    for (int row = 0; row < kRowsAtOnce; ++row) score_offsets_[row] = row * score_stride_;
  }

 private:
  int Padded(int columns) const {
    return compute::VectorsFor(columns, kernels_.lanes) * kernels_.lanes;
  }
  // There are fewer keys than scores, but a factor above 1 could make one overflow.
  bool scales_keys() const { return std::abs(sizes_.scale) <= 1; }
  Range KeysOfChunk(int chunk) const {
    return {chunk * kChunkKeys, std::min((chunk + 1) * kChunkKeys, keys_)};
  }
  float* PackedKeys(const Block& block, Range chunk) const {
    return reinterpret_cast<float*>(block.scratch + keys_at_) + int64_t{chunk.begin} * depth_;
  }

  // Calls visit(columns, packed) for each panel of the values, where `packed` is at `key`.
  template <typename Visit>
  void ForEachPanel(const Block& block, int key, const Visit& visit) const {
    const int lanes = kernels_.lanes;
    auto* values = reinterpret_cast<float*>(block.scratch + values_at_);
    for (int first = 0; first < value_depth_;) {
      const int width = compute::PanelVectors((result_stride_ - first) / lanes, lanes) * lanes;
      visit(Range{first, std::min(first + width, value_depth_)},
            values + int64_t{first} * keys_ + int64_t{key} * width);
      first += width;
    }
  }

  void Pack(const Block& block, Range chunk) const {
    float* keys = PackedKeys(block, chunk);
    compute::PackFloats(kernels_.lanes, kernels_.pack_vector,
                        At(k_, sizes_.k, block.head) + chunk.begin * sizes_.k.token,
                        {sizes_.k.token, sizes_.k.depth}, chunk.size(), depth_, keys);
    if (scales_keys()) Scale(keys, int64_t{Padded(chunk.size())} * depth_, sizes_.scale, keys);
    const float* values = At(v_, sizes_.v, block.head) + chunk.begin * sizes_.v.token;
    ForEachPanel(block, chunk.begin, [&](Range columns, float* packed) {
      compute::PackFloats(kernels_.lanes, kernels_.pack_vector,
                          values + columns.begin * sizes_.v.depth, {sizes_.v.depth, sizes_.v.token},
                          columns.size(), chunk.size(), packed);
    });
  }

  void Score(Block& block) const override {
    const Range needed = {block.keys.begin / kChunkKeys,
                          static_cast<int>(DivideUp(block.keys.end, kChunkKeys))};
    Range& packed = block.packed;
    if (packed.size() == 0) packed = {needed.begin, needed.begin};
    while (packed.begin > needed.begin) Pack(block, KeysOfChunk(--packed.begin));
    while (packed.end < needed.end) Pack(block, KeysOfChunk(packed.end++));

    std::array<int32_t, kRowsAtOnce> offsets;
    for (int row = 0; row < block.rows; ++row) {
      offsets[row] = static_cast<int32_t>(OffsetOf(sizes_.q, block.head, block.first_row + row));
    }
    for (int index = needed.begin; index < needed.end; ++index) {
      const Range chunk = KeysOfChunk(index);
      kernels_.multiply_floats({q_->data, offsets.data(), block.rows, &kOneSegment, 1, depth_,
                                PackedKeys(block, chunk), zeros_.data(), chunk.size(),
                                ScoresOf(block, 0) + chunk.begin, score_stride_});
    }
    for (int row = 0; row < block.rows && !scales_keys(); ++row) {
      float* scores = ScoresOf(block, row) + block.keys.begin;
      Scale(scores, block.keys.size(), sizes_.scale, scores);
    }
  }

  void Combine(const Block& block, const float* shares) const override {
    auto* results = reinterpret_cast<float*>(block.scratch + results_at_);
    ForEachPanel(block, block.keys.begin, [&](Range columns, const float* packed) {
      kernels_.multiply_floats({ScoresOf(block, 0) + block.keys.begin, score_offsets_.data(),
                                block.rows, &kOneSegment, 1, block.keys.size(), packed,
                                zeros_.data(), columns.size(), results + columns.begin,
                                result_stride_});
    });
    for (int row = 0; row < block.rows; ++row, results += result_stride_) {
      Scale(results, value_depth_, shares[row],
            At(output_, sizes_.output, block.head, block.first_row + row));
    }
  }

  static constexpr int32_t kOneSegment = 0;

  int result_stride_;
  std::vector<float> zeros_;
  std::array<int32_t, kRowsAtOnce> score_offsets_ = {};
  // In the scratch.
  size_t keys_at_ = 0;
  size_t values_at_ = 0;
  size_t results_at_ = 0;
};

}  // namespace

bool CanAttend(const compute::Kernels& kernels, const graph::Node& node) {
  constexpr int64_t kMostKeys = std::numeric_limits<int32_t>::max() / (2 * kRowsAtOnce);
  const auto& sizes = node.options<AttentionOptions>();
  const graph::Value mask = node.input(3);
  return sizes.q.depth == 1 && sizes.output.depth == 1 &&
         std::max(sizes.keys, sizes.value_depth) <= kMostKeys &&
         std::min(sizes.keys, sizes.value_depth) >= kernels.lanes &&
         (!mask.present() || (mask.rank() <= 4 && mask.shape().last() == sizes.keys));
}

std::unique_ptr<Stage> MakeAttention(const compute::Kernels& kernels, const graph::Node& node,
                                     const MaskRanges* ranges, int threads, Operands& operands) {
  if (InPlaceAttention::Suits(kernels, node.options<AttentionOptions>())) {
    return std::make_unique<InPlaceAttention>(kernels, node, ranges, threads, operands);
  }
  return std::make_unique<PackedAttention>(kernels, node, ranges, threads, operands);
}

}  // namespace gearbox::cpu
