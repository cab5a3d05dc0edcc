// Nested loops, shared among threads. The iterations are numbered through all the loops, and each
// thread starts on a contiguous share of them, which keeps its data in its own cache. A thread that
// has finished takes from the shares of the others. The caller can therefore finish alone, and a
// worker that is slow to wake delays nothing.

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "compute/worker_pool.h"

namespace gearbox::compute {

inline constexpr int kMostLoops = 6;

struct Loop {
  size_t range;
  size_t tile = 1;
};

// One iteration of the innermost loop.
struct Iteration {
  size_t thread;
  // For the body's use. It lasts while this thread works on these loops.
  mutable std::optional<uint32_t> kind_of_core;
  size_t at[kMostLoops];
  size_t size[kMostLoops];  // Of each loop's tile. The last one may be short.
};

// While it lives, this thread treats subnormal numbers as zero. Some processors take a hundred
// cycles for each.
class FlushDenormals {
 public:
  explicit FlushDenormals(bool is_wanted = true);
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  size_t before_;
};

// While it lives, this thread computes with subnormal numbers again.
class KeepDenormals {
 public:
  KeepDenormals();
  KeepDenormals(const KeepDenormals&) = delete;
  KeepDenormals& operator=(const KeepDenormals&) = delete;
  ~KeepDenormals();

 private:
  size_t before_;
};

struct RunOptions {
  bool flushes_denormals = false;
  bool then_sleep = false;  // Otherwise the workers spin for a moment, in case more work follows.
};

class ThreadPool {
 public:
  explicit ThreadPool(int threads) : shares_(threads), workers_(threads) {}

  size_t threads() const { return shares_.size(); }

  // Calls `body` once for each iteration, outermost loop first. With no pool,
  // the caller does it all.
  static void Run(ThreadPool* pool, absl::Span<const Loop> loops, RunOptions options,
                  absl::FunctionRef<void(const Iteration&)> body);

 private:
  // The iterations that a thread starts on. Others take from them once their own are gone.
  struct alignas(64) Share {
    std::atomic<size_t> next{0};
    size_t end = 0;
  };

  std::mutex in_use_;
  std::vector<Share> shares_;
  WorkerPool workers_;
};

}  // namespace gearbox::compute
