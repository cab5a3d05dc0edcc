// Fused attention: softmax(scale * q k^T + mask) v. As separate ops, this writes and reads the
// whole matrix of scores several times. Here a few queries pass at a time, and their scores are
// multiplied, masked, exponentiated and multiplied by the values while they are still in the cache.
// Only the keys that the mask leaves open take part. Strides let it read and write the heads where
// they lie, so the transposes around attention cost nothing. The queries of a whole group of heads
// are the *rows* that meet one head of keys and values.
//
// Keys and values are always read in place. With many rows, each row takes a lane of a panel, and
// the keys pass in chunks under a running softmax. With few, as when a language model decodes a
// token, each row is multiplied alone.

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

constexpr int kMostSingleRows = 8;
constexpr int kMostPanelRows = 4 * compute::kMaxLanes;
// The scores of a chunk stay in the first-level cache.
constexpr int kChunkKeys = 96;

// In rows of the mask.
AttentionStrides MaskStrides(TensorView mask, int64_t group) {
  Shape shape = mask.shape().Extended(4);
  shape[3] = 1;
  const Shape by = *graph::StridedView(shape.elements()).Strides(shape);
  return {by[0], by[1] * group, by[1], by[2], 0, 0};
}

bool HasDenseAxis(const AttentionStrides& by) { return by.depth == 1 || by.token == 1; }

// What is the same however the two products are made.
class Attention : public Stage {
 public:
  absl::Status Run(int task, bool /*resumes*/, char* scratch) override {
    const int64_t pieces = heads_ * blocks_;
    const auto edge = [this](int64_t block) {
      return std::min(DivideUp(rows_, row_step_) * block / blocks_ * row_step_, rows_);
    };
    for (int64_t piece = pieces * task / tasks; piece < pieces * (task + 1) / tasks; ++piece) {
      Block block = {scratch, piece / blocks_, edge(piece % blocks_)};
      block.rows = static_cast<int>(edge(piece % blocks_ + 1) - block.first_row);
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
  };

  Attention(const compute::Kernels& kernels, const graph::Node& node, const MaskRanges* ranges,
            Operands& operands)
      : kernels_(kernels),
        sizes_(node.options<AttentionOptions>()),
        keys_(static_cast<int>(sizes_.keys)),
        depth_(static_cast<int>(sizes_.depth)),
        value_depth_(static_cast<int>(sizes_.value_depth)),
        q_(operands.Read(node.input(0))),
        k_(operands.Read(node.input(1))),
        v_(operands.Read(node.input(2))),
        output_(operands.Write(node.output())),
        ranges_(ranges),
        heads_(sizes_.batch * sizes_.heads),
        rows_(sizes_.group * sizes_.queries) {
    name = "Attention";
    if (ranges == nullptr) return;
    mask_ = operands.Read(node.input(3));
    mask_strides_ = MaskStrides(node.input(3), sizes_.group);
    is_boolean_ = node.input(3).type() == kTfLiteBool;
  }

  // A block has at most `steps` times `row_step` rows.
  void Divide(int row_step, int steps, int threads, double cycles_per_score) {
    row_step_ = row_step;
    blocks_ = DivideUp(rows_, int64_t{row_step} * steps);
    const double cycles = static_cast<double>(heads_ * rows_) * keys_ * cycles_per_score;
    if (threads == 1 || cycles < kLeastSharedCycles) return;
    // Several tasks each let a quick thread relieve a slow one.
    const auto each = static_cast<int64_t>(std::clamp(cycles / threads / 50'000, 1.0, 8.0));
    tasks = static_cast<int>(std::min(heads_ * blocks_, each * threads));
  }

  // Writes the block's results. False if keys outside the block's may matter after all.
  virtual bool Attend(const Block& block) const = 0;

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
  int64_t MaskRow(const Block& block, int row) const {
    return OffsetOf(mask_strides_, block.head, block.first_row + row);
  }

  void Scale(const float* in, int64_t count, float factor, float* out) const {
    kernels_.elementwise({Elementwise::kMul, {in, out, 1, count, 0, &factor, 0, true}});
  }

  // cap * tanh(s) is 2 cap * logistic(2 s) - cap.
  void Cap(float* scores, int count) const {
    if (sizes_.cap <= 0) return;
    const float shift = -sizes_.cap;
    Scale(scores, count, 2, scores);
    kernels_.elementwise({Elementwise::kLogistic, {scores, scores, 1, count, 0}});
    Scale(scores, count, 2 * sizes_.cap, scores);
    kernels_.elementwise({Elementwise::kAdd, {scores, scores, 1, count, 0, &shift, 0, true}});
  }

  const compute::Kernels& kernels_;
  AttentionOptions sizes_;
  int keys_;
  int depth_;
  int value_depth_;
  const Buffer* q_;
  const Buffer* k_;
  const Buffer* v_;
  const Buffer* output_;
  const MaskRanges* ranges_;  // Null without a mask.
  const Buffer* mask_ = nullptr;
  AttentionStrides mask_strides_ = {};
  bool is_boolean_ = false;

 private:
  Range OpenKeys(const Block& block) const {
    if (ranges_ == nullptr) return {0, keys_};
    Range all = {keys_, 0};
    for (int row = 0; row < block.rows; ++row) {
      const Range open = ranges_->KeysOf(MaskRow(block, row));
      all = {std::min(all.begin, open.begin), std::max(all.end, open.end)};
    }
    return all;
  }

  int64_t heads_;
  int64_t rows_;
  int row_step_ = 1;
  int64_t blocks_ = 1;  // Of each head's rows. They do not depend on the number of threads.
};

class RowAttention : public Attention {
 public:
  RowAttention(const compute::Kernels& kernels, const graph::Node& node, const MaskRanges* ranges,
               int threads, Operands& operands)
      : Attention(kernels, node, ranges, operands) {
    Divide(1, 1, threads, (depth_ + value_depth_) / 4.0);
    scratch_bytes = AlignedWithSlack(sizeof(float) * keys_);
  }

  static bool Suits(const compute::Kernels& kernels, const AttentionOptions& sizes) {
    return sizes.group * sizes.queries <= kMostSingleRows &&
           std::min({sizes.depth, sizes.keys, sizes.value_depth}) >= kernels.lanes &&
           HasDenseAxis(sizes.k) && HasDenseAxis(sizes.v);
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

  // Returns the keys that may still have any weight.
  Range Mask(float* scores, int64_t mask_row, Range keys) const {
    const int64_t first = mask_row * keys_ + keys.begin;
    scores += keys.begin;
    if (is_boolean_) {
      kernels_.fill_masked(reinterpret_cast<const uint8_t*>(mask_->data) + first, sizes_.masks_when,
                           sizes_.fill, keys.size(), scores);
    } else {
      kernels_.elementwise({Elementwise::kAdd,
                            {scores, scores, 1, keys.size(), 0,
                             reinterpret_cast<const float*>(mask_->data) + first}});
    }
    if (!ranges_->SuppressesKeys(mask_row)) return keys;
    const compute::OpenKeys open = kernels_.find_open_keys(scores, keys.size(), kVanishing);
    return {keys.begin + open.begin, keys.begin + open.end};
  }

  bool Attend(const Block& block) const override {
    auto* const scores = reinterpret_cast<float*>(block.scratch);
    Range keys = block.keys;
    Multiply(At(q_, sizes_.q, block.head, block.first_row), depth_,
             At(k_, sizes_.k, block.head) + keys.begin * sizes_.k.token,
             {sizes_.k.token, sizes_.k.depth}, keys.size(), sizes_.scale, scores + keys.begin);
    Cap(scores + keys.begin, keys.size());
    if (ranges_ != nullptr) keys = Mask(scores, MaskRow(block, 0), keys);
    const compute::Exponentials powers = kernels_.exponentiate(scores + keys.begin, keys.size());
    if (block.keys.size() < keys_ && !ranges_->MaySkip(MaskRow(block, 0), powers.max, sizes_.fill))
      return false;
    // The softmax's division comes last, where there are fewer numbers.
    Multiply(scores + keys.begin, keys.size(),
             At(v_, sizes_.v, block.head) + keys.begin * sizes_.v.token,
             {sizes_.v.depth, sizes_.v.token}, value_depth_, 1 / powers.sum,
             At(output_, sizes_.output, block.head, block.first_row));
    return true;
  }
};

// Both products are transposed: the queries, and then the weights, are their packed side. So the
// scores come out of the first as the second wants them, and any depth fills the vectors.
class PanelAttention : public Attention {
 public:
  PanelAttention(const compute::Kernels& kernels, const graph::Node& node, const MaskRanges* ranges,
                 int threads, Operands& operands)
      : Attention(kernels, node, ranges, operands) {
    const int vectors = compute::UsualPanel(kernels.lanes);
    Divide(kernels.lanes, vectors, threads, (depth_ + value_depth_ + 16.0) / (2 * kernels.lanes));
    const auto reserve = [&](int64_t elements) {
      const size_t bytes = AlignedWithSlack(sizeof(float) * elements * vectors * kernels.lanes);
      return std::exchange(scratch_bytes, scratch_bytes + bytes);
    };
    queries_at_ = reserve(depth_);
    scores_at_ = reserve(kChunkKeys);
    terms_at_ = reserve(value_depth_);
    results_at_ = reserve(value_depth_);
    if (sizes_.multiplies_in_bfloat16) {
      const size_t side = std::max({kChunkKeys, depth_, value_depth_});
      rounded_at_ = scratch_bytes;
      scratch_bytes +=
          AlignedWithSlack(compute::BFloat16Kernels::ScratchBytes(side, side, kMostPanelRows));
    }
    for (int key = 0; key < std::min(keys_, kChunkKeys); ++key)
      key_offsets_.push_back(static_cast<int32_t>(key * sizes_.k.token));
    for (int at = 0; at < value_depth_; ++at)
      value_offsets_.push_back(static_cast<int32_t>(at * sizes_.v.depth));
  }

 private:
  using Offsets = std::array<int64_t, kMostPanelRows>;
  using Lanes = std::array<float, kMostPanelRows>;

  struct Masks {
    Offsets rows;
    Range plain;  // Keys that no row masks.
    bool suppresses_keys = false;
  };

  static float* Panel(const Block& block, size_t at) {
    return reinterpret_cast<float*>(block.scratch + at);
  }
  // There are fewer queries than scores, but a factor above 1 could make one overflow.
  bool scales_queries() const { return std::abs(sizes_.scale) <= 1; }
  int WidthOf(const Block& block) const {
    return compute::VectorsFor(block.rows, kernels_.lanes) * kernels_.lanes;
  }

  // As OffsetOf for each row, without its divisions.
  Offsets RowOffsets(const AttentionStrides& strides, const Block& block) const {
    Offsets offsets;
    int64_t offset = OffsetOf(strides, block.head, block.first_row);
    for (int64_t row = 0, member = block.first_row % sizes_.group; row < block.rows; ++row) {
      offsets[row] = offset;
      offset += strides.member;
      if (++member < sizes_.group) continue;
      offset += strides.token - std::exchange(member, 0) * strides.member;
    }
    return offsets;
  }

  Masks MasksOf(const Block& block) const {
    Masks masks = {RowOffsets(mask_strides_, block), {0, keys_}};
    for (int row = 0; row < block.rows; ++row) {
      const Range plain = ranges_->PlainKeysOf(masks.rows[row]);
      masks.plain = {std::max(masks.plain.begin, plain.begin),
                     std::min(masks.plain.end, plain.end)};
      masks.suppresses_keys |= ranges_->SuppressesKeys(masks.rows[row]);
    }
    return masks;
  }

  // out = left * panel, where the left side has its own strides.
  void Multiply(const Block& block, const float* left, const int32_t* row_offsets, int rows,
                int depth, int64_t stride, const float* panel, int width, float* out) const {
    static constexpr Lanes kZeros = {};
    constexpr int32_t kOneSegment = 0;
    const compute::GemmParams gemm = {left,
                                      row_offsets,
                                      rows,
                                      &kOneSegment,
                                      1,
                                      depth,
                                      panel,
                                      kZeros.data(),
                                      width,
                                      out,
                                      width,
                                      {},
                                      std::max<ptrdiff_t>(stride, 1)};
    if (!sizes_.multiplies_in_bfloat16) return kernels_.multiply_floats(gemm);
    kernels_.bfloat16->round_and_multiply(gemm, block.scratch + rounded_at_);
  }

  void Mask(const Block& block, const Masks& masks, Range chunk) const {
    using compute::PanelUpdate;
    const PanelUpdate::Op op = !is_boolean_        ? PanelUpdate::kAdd
                               : sizes_.masks_when ? PanelUpdate::kFillIfTrue
                                                   : PanelUpdate::kFillIfFalse;
    const int before = std::clamp(masks.plain.begin, chunk.begin, chunk.end);
    const int after = std::clamp(masks.plain.end, before, chunk.end);
    for (const Range keys : {Range{chunk.begin, before}, Range{after, chunk.end}}) {
      if (keys.size() == 0) continue;
      Offsets offsets;
      for (int row = 0; row < block.rows; ++row)
        offsets[row] = masks.rows[row] * keys_ + keys.begin;
      float* scores =
          Panel(block, scores_at_) + ptrdiff_t{keys.begin - chunk.begin} * WidthOf(block);
      kernels_.update_panel({offsets.data(), block.rows, keys.size(), scores},
                            {op, mask_->data, sizes_.fill});
    }
  }

  // Of a chunk of `count`: those from the first to the last that any row gives weight.
  Range WeightedKeys(const float* weights, int count, int width) const {
    const auto has_none = [&](ptrdiff_t key) {
      return kernels_.find_extremes(weights + key * width, width).max == 0;
    };
    Range keys = {0, count};
    while (keys.size() > 0 && has_none(keys.end - 1)) --keys.end;
    while (keys.size() > 0 && has_none(keys.begin)) ++keys.begin;
    return keys;
  }

  bool Attend(const Block& block) const override {
    const int width = WidthOf(block);
    float* const queries = Panel(block, queries_at_);
    float* const scores = Panel(block, scores_at_);
    float* const results = Panel(block, results_at_);
    kernels_.update_panel(
        {RowOffsets(sizes_.q, block).data(), block.rows, depth_, queries},
        {compute::PanelUpdate::kSetScaled, q_->data, scales_queries() ? sizes_.scale : 1});
    const Masks masks = ranges_ != nullptr ? MasksOf(block) : Masks{};
    Lanes highest;
    highest.fill(std::numeric_limits<float>::lowest());
    Lanes sums = {};
    Lanes decay;
    const compute::RunningSoftmax softmax = {width / kernels_.lanes, highest.data(), sums.data(),
                                             decay.data()};
    const float* const all_keys = At(k_, sizes_.k, block.head);
    const float* const all_values = At(v_, sizes_.v, block.head);
    bool has_results = false;
    for (int first = block.keys.begin, count = 0; first < block.keys.end; first += count) {
      count = static_cast<int>(EvenShare(block.keys.end - first, kChunkKeys));
      Multiply(block, all_keys + first * sizes_.k.token, key_offsets_.data(), count, depth_,
               sizes_.k.depth, queries, width, scores);
      if (!scales_queries()) Scale(scores, int64_t{count} * width, sizes_.scale, scores);
      Cap(scores, count * width);
      if (ranges_ != nullptr) Mask(block, masks, {first, first + count});
      kernels_.weigh_scores(softmax, scores, count,
                            {{all_values + first * sizes_.v.token, sizes_.v.token, value_depth_},
                             {all_keys + std::min(first + count, keys_ - 1) * sizes_.k.token,
                              sizes_.k.token, depth_}});
      // Without any weight here, no highest score has changed, and nothing decays.
      const Range keys =
          masks.suppresses_keys ? WeightedKeys(scores, count, width) : Range{0, count};
      if (keys.size() == 0) continue;
      float* const terms = std::exchange(has_results, true) ? Panel(block, terms_at_) : results;
      Multiply(block, all_values + (first + keys.begin) * sizes_.v.token, value_offsets_.data(),
               value_depth_, keys.size(), sizes_.v.token, scores + ptrdiff_t{keys.begin} * width,
               width, terms);
      if (terms != results) kernels_.add_decayed(softmax, terms, value_depth_, results);
    }
    for (int row = 0; row < block.rows && block.keys.size() < keys_; ++row) {
      if (!ranges_->MaySkip(masks.rows[row], highest[row], sizes_.fill)) return false;
    }
    if (!has_results) std::fill_n(results, ptrdiff_t{value_depth_} * width, NAN);
    kernels_.unpack_panel(
        {RowOffsets(sizes_.output, block).data(), block.rows, value_depth_, results}, sums.data(),
        reinterpret_cast<float*>(output_->data));
    return true;
  }

  std::vector<int32_t> key_offsets_;
  std::vector<int32_t> value_offsets_;
  // In the scratch.
  size_t queries_at_ = 0;
  size_t scores_at_ = 0;
  size_t terms_at_ = 0;
  size_t results_at_ = 0;
  size_t rounded_at_ = 0;
};

}  // namespace

bool CanAttend(const graph::Node& node) {
  const auto& sizes = node.options<AttentionOptions>();
  const graph::Value mask = node.input(3);
  // The products cannot step along an axis that is broadcast.
  const auto is_broadcast = [](int64_t size, int64_t stride) { return size > 1 && stride == 0; };
  const auto is_dense = [](int64_t size, int64_t stride) { return size == 1 || stride == 1; };
  return is_dense(sizes.depth, sizes.q.depth) && is_dense(sizes.value_depth, sizes.output.depth) &&
         !is_broadcast(sizes.depth, sizes.k.depth) && !is_broadcast(sizes.keys, sizes.v.token) &&
         (!mask.present() || (mask.rank() <= 4 && mask.shape().last() == sizes.keys));
}

bool CanAttendInBFloat16(const compute::Kernels& kernels, const AttentionOptions& sizes) {
  constexpr int64_t kMostDepth = 1024;  // Bounds the scratch memory.
  return kernels.bfloat16 != nullptr && kernels.bfloat16->round_and_multiply != nullptr &&
         HasDenseAxis(sizes.k) && HasDenseAxis(sizes.v) &&
         std::max(sizes.depth, sizes.value_depth) <= kMostDepth &&
         !RowAttention::Suits(kernels, sizes);
}

std::unique_ptr<Stage> MakeAttention(const compute::Kernels& kernels, const graph::Node& node,
                                     const MaskRanges* ranges, int threads, Operands& operands) {
  if (RowAttention::Suits(kernels, node.options<AttentionOptions>())) {
    return std::make_unique<RowAttention>(kernels, node, ranges, threads, operands);
  }
  return std::make_unique<PanelAttention>(kernels, node, ranges, threads, operands);
}

}  // namespace gearbox::cpu
