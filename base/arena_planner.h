#pragma once

#include <cstdint>
#include <vector>

namespace gearbox {

inline constexpr uint64_t kArenaAlignment = 64;

// A block that is live from step `first` to step `last`, both included.
struct ArenaRequest {
  uint64_t bytes;
  int first;
  int last;
};

struct ArenaPlan {
  std::vector<uint64_t> offsets;  // One for each request, a multiple of kArenaAlignment.
  uint64_t bytes = 0;
};

// Lays blocks out so that those live at the same time do not overlap. Takes O(n log n) time.
ArenaPlan PlanArena(const std::vector<ArenaRequest>& requests);

}  // namespace gearbox
