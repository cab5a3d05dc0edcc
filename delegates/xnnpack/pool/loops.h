// Nested loops, shared among a crew.

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "delegates/xnnpack/pool/crew.h"

namespace gearbox::xnnpack {

inline constexpr int kMostLoops = 6;

struct Loop {
  size_t range;
  size_t tile = 1;
};

// One turn of the innermost loop.
struct Turn {
  size_t thread;
  // For the body's use. It lasts while this thread works on these loops.
  mutable std::optional<uint32_t> kind_of_core;
  size_t at[kMostLoops];
  size_t size[kMostLoops];  // Of each loop's tile. The last one may be short.
};

class LoopPool {
 public:
  explicit LoopPool(int threads) : shares_(threads), crew_(threads) {}

  size_t threads() const { return shares_.size(); }

  // Calls `body` once for each turn, outermost loop first. `flags` are pthreadpool's. With no pool,
  // the caller does it all.
  static void Run(LoopPool* pool, absl::Span<const Loop> loops, uint32_t flags,
                  absl::FunctionRef<void(const Turn&)> body);

 private:
  // The turns that a thread starts on. Others take from them once their own are gone.
  struct alignas(64) Share {
    std::atomic<size_t> next{0};
    size_t end = 0;
  };

  std::mutex in_use_;
  std::vector<Share> shares_;
  Crew crew_;
};

}  // namespace gearbox::xnnpack
