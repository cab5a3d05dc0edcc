// Places blocks in one arena, greedily by size with best fit.
//
// A sweep over the steps first finds which blocks are live at the same time. Then, from the largest
// to the smallest, each block goes into the smallest gap between those of them that already have a
// place, or else above them all. Finding the smallest arena is NP-hard, but a network has few large
// tensors live at once, and placing those first leaves little waste. Ties go by index, so the same
// requests always give the same plan.

#include "base/arena_planner.h"

#include <algorithm>
#include <climits>
#include <numeric>
#include <utility>

namespace gearbox {
namespace {

// Bounds the planner's work. Blocks past this many live at once get memory of their own.
constexpr size_t kMaxLiveSharedBlocks = 256;

uint64_t Aligned(uint64_t bytes) {
  return (bytes + kArenaAlignment - 1) / kArenaAlignment * kArenaAlignment;
}

// Ties keep the order of the blocks' indices.
template <typename Key>
void SortBy(std::vector<int>& blocks, Key key) {
  std::vector<std::pair<uint64_t, uint64_t>> keyed(blocks.size());
  for (size_t i = 0; i < blocks.size(); ++i) keyed[i] = {key(blocks[i]), blocks[i]};
  std::sort(keyed.begin(), keyed.end());
  for (size_t i = 0; i < blocks.size(); ++i) blocks[i] = static_cast<int>(keyed[i].second);
}

struct Conflicts {
  std::vector<int> shared;
  std::vector<int> unshared;
  std::vector<std::vector<int>> live_with;  // By request; only among the shared.
};

Conflicts FindConflicts(const std::vector<ArenaRequest>& requests) {
  std::vector<int> by_start(requests.size());
  std::iota(by_start.begin(), by_start.end(), 0);
  SortBy(by_start, [&](int block) { return int64_t{requests[block].first} - INT_MIN; });
  Conflicts conflicts;
  conflicts.live_with.resize(requests.size());
  std::vector<int> live;
  for (const int block : by_start) {
    const auto has_ended = [&](int other) { return requests[other].last < requests[block].first; };
    live.erase(std::remove_if(live.begin(), live.end(), has_ended), live.end());
    if (live.size() == kMaxLiveSharedBlocks) {
      conflicts.unshared.push_back(block);
      continue;
    }
    conflicts.live_with[block] = live;
    for (const int other : live) conflicts.live_with[other].push_back(block);
    live.push_back(block);
    conflicts.shared.push_back(block);
  }
  return conflicts;
}

// The start of the smallest gap between the `taken` ranges that holds `bytes`, or else their end.
uint64_t BestFit(std::vector<std::pair<uint64_t, uint64_t>>& taken, uint64_t bytes) {
  std::sort(taken.begin(), taken.end());
  uint64_t cursor = 0;
  uint64_t best_start = 0;
  uint64_t best_gap = UINT64_MAX;
  for (const auto& [start, end] : taken) {
    if (start >= cursor + bytes && start - cursor < best_gap) {
      best_gap = start - cursor;
      best_start = cursor;
    }
    cursor = std::max(cursor, end);
  }
  return best_gap == UINT64_MAX ? cursor : best_start;
}

}  // namespace

ArenaPlan PlanArena(const std::vector<ArenaRequest>& requests) {
  Conflicts conflicts = FindConflicts(requests);
  // Large blocks go first, so that small ones fill the gaps between them.
  SortBy(conflicts.shared, [&](int block) { return UINT64_MAX - requests[block].bytes; });
  ArenaPlan plan;
  plan.offsets.resize(requests.size());
  std::vector<bool> placed(requests.size());
  std::vector<std::pair<uint64_t, uint64_t>> taken;
  for (const int block : conflicts.shared) {
    taken.clear();
    for (const int other : conflicts.live_with[block]) {
      if (!placed[other]) continue;
      taken.emplace_back(plan.offsets[other], plan.offsets[other] + Aligned(requests[other].bytes));
    }
    const uint64_t bytes = Aligned(requests[block].bytes);
    plan.offsets[block] = BestFit(taken, bytes);
    plan.bytes = std::max(plan.bytes, plan.offsets[block] + bytes);
    placed[block] = true;
  }
  for (const int block : conflicts.unshared) {
    plan.offsets[block] = plan.bytes;
    plan.bytes += Aligned(requests[block].bytes);
  }
  return plan;
}

}  // namespace gearbox
