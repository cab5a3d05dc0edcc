// Models mask a key with a boolean, or by adding minus infinity, the lowest float, or just -10000.
// The first three outweigh any score, so such a key is never read. A score can outweigh -10000, so
// such a key is only *suppressed*: its score is computed, and then shows whether it has any weight.

#include "delegates/cpu/stages/mask_ranges.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "delegates/graph/fusion.h"

namespace gearbox::cpu {
namespace {

// How far below the highest of its row a mask must be.
constexpr float kMasking = 1e30F;
constexpr float kSuppressing = 1000;

}  // namespace

MaskRanges::MaskRanges(const compute::Kernels& kernels, const graph::Node& node, int threads,
                       Operands& operands)
    : kernels_(kernels),
      mask_(operands.Read(node.input(3))),
      keys_(static_cast<int>(node.input(3).shape().last())),
      is_boolean_(node.input(3).type() == kTfLiteBool),
      masks_when_(node.options<graph::AttentionOptions>().masks_when),
      is_constant_(node.input(3).is_constant()),
      rows_(node.input(3).elements() / keys_) {
  name = "MaskRanges";
  if (!is_constant_ && node.input(3).elements() / 8 >= kLeastSharedCycles) tasks = threads;
}

absl::Status MaskRanges::Run(int task, bool /*resumes*/, char* /*scratch*/) {
  if (is_constant_ && rows_.back().keys.end > 0) return absl::OkStatus();
  const auto rows = static_cast<int64_t>(rows_.size());
  const int lanes = kernels_.lanes;
  for (int64_t row = rows * task / tasks; row < rows * (task + 1) / tasks; ++row) {
    compute::OpenKeys open = Scan(row, kMasking);
    const compute::OpenKeys likely = is_boolean_ ? open : Scan(row, kSuppressing);
    const bool suppresses = likely.end - likely.begin < open.end - open.begin;
    open.end = static_cast<int>(std::min<int64_t>(DivideUp(open.end, lanes) * lanes, keys_));
    open.begin = std::clamp(open.end - lanes, 0, open.begin / lanes * lanes);
    rows_[row] = {
        {open.begin, open.end}, {open.zeros_begin, open.zeros_end}, open.highest, suppresses};
  }
  return absl::OkStatus();
}

compute::OpenKeys MaskRanges::Scan(int64_t row, float margin) const {
  if (keys_ < kernels_.lanes) return {0, keys_, 0};
  if (!is_boolean_) {
    return kernels_.find_open_keys(reinterpret_cast<const float*>(mask_->data) + row * keys_, keys_,
                                   margin);
  }
  const char* const first = mask_->data + row * keys_;
  const auto is_open = [this](char value) { return (value != 0) != masks_when_; };
  const char* const begin = std::find_if(first, first + keys_, is_open);
  if (begin == first + keys_) return {0, keys_, 0};
  const char* const end = std::find_if(std::make_reverse_iterator(first + keys_),
                                       std::make_reverse_iterator(begin), is_open)
                              .base();
  const auto key = [first](const char* at) { return static_cast<int>(at - first); };
  return {key(begin), key(end), 0, key(begin), key(std::find_if_not(begin, end, is_open))};
}

bool MaskRanges::MaySkip(int64_t row, float highest_score, float fill) const {
  if (is_boolean_) return highest_score - fill >= kVanishing;
  return std::abs(highest_score - rows_[row].highest) <= kMasking / 4;
}

}  // namespace gearbox::cpu
