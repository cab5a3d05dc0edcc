#include "compute/thread_pool.h"

#include <algorithm>

#if defined(__SSE__)
#include <xmmintrin.h>
#endif

namespace gearbox::compute {
namespace {

#if defined(__SSE__)
constexpr size_t kFlushBits = 0x8040;
size_t FloatControl() { return _mm_getcsr(); }
void SetFloatControl(size_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
// Not for float16, whose subnormal numbers are large enough to matter.
constexpr size_t kFlushBits = 1 << 24;
size_t FloatControl() {
  size_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void SetFloatControl(size_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#elif defined(__arm__) && defined(__ARM_FP)
// For scalar instructions. NEON's always flush.
constexpr size_t kFlushBits = 1 << 24;
size_t FloatControl() {
  size_t bits = 0;
  asm volatile("vmrs %0, fpscr" : "=r"(bits));
  return bits;
}
void SetFloatControl(size_t bits) { asm volatile("vmsr fpscr, %0" : : "r"(bits)); }
#else
constexpr size_t kFlushBits = 0;
size_t FloatControl() { return 0; }
void SetFloatControl(size_t /*bits*/) {}
#endif

size_t IterationsOf(const Loop& loop) { return (loop.range + loop.tile - 1) / loop.tile; }

// Runs the iterations from `first` to before `end`, counted through all the loops.
void RunIterations(absl::Span<const Loop> loops, size_t first, size_t end, Iteration& iteration,
                   absl::FunctionRef<void(const Iteration&)> body) {
  const auto move_to = [&](size_t depth, size_t at) {
    iteration.at[depth] = at;
    iteration.size[depth] = std::min(loops[depth].tile, loops[depth].range - at);
  };
  for (size_t depth = loops.size(), rest = first; depth-- > 0;) {
    const size_t iterations = rest == 0 ? 1 : IterationsOf(loops[depth]);
    move_to(depth, rest % iterations * loops[depth].tile);
    rest /= iterations;
  }
  for (; first < end; ++first) {
    body(iteration);
    for (size_t depth = loops.size(); depth-- > 0;) {
      const size_t next = iteration.at[depth] + iteration.size[depth];
      const bool wraps = next == loops[depth].range;
      move_to(depth, wraps ? 0 : next);
      if (!wraps) break;
    }
  }
}

}  // namespace

FlushDenormals::FlushDenormals(bool is_wanted) : before_(is_wanted ? FloatControl() : kFlushBits) {
  if ((before_ & kFlushBits) != kFlushBits) SetFloatControl(before_ | kFlushBits);
}

FlushDenormals::~FlushDenormals() {
  if ((before_ & kFlushBits) != kFlushBits) SetFloatControl(before_);
}

KeepDenormals::KeepDenormals() : before_(FloatControl()) { SetFloatControl(before_ & ~kFlushBits); }

KeepDenormals::~KeepDenormals() { SetFloatControl(before_); }

void ThreadPool::Run(ThreadPool* pool, absl::Span<const Loop> loops, RunOptions options,
                     absl::FunctionRef<void(const Iteration&)> body) {
  size_t total = 1;
  for (const Loop& loop : loops) {
    if (loop.range == 0) return;
    total *= IterationsOf(loop);
  }
  if (pool == nullptr || total == 1) {
    const FlushDenormals flush(options.flushes_denormals);
    Iteration iteration = {};
    return RunIterations(loops, 0, total, iteration, body);
  }
  const std::lock_guard lock(pool->in_use_);
  const size_t threads = pool->threads();
  for (size_t thread = 0, first = 0; thread < threads; ++thread) {
    pool->shares_[thread].next.store(first, std::memory_order_relaxed);
    first += total / threads + (thread < total % threads ? 1 : 0);
    pool->shares_[thread].end = first;
  }
  // Small enough to even out the ends, and large enough that claiming costs little.
  const size_t batch = std::max<size_t>(total / threads / 16, 1);
  const auto work = [&](size_t thread) {
    const FlushDenormals flush(options.flushes_denormals);
    Iteration iteration = {thread};
    for (size_t other = 0; other < threads; ++other) {
      Share& share = pool->shares_[(thread + other) % threads];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const size_t first = share.next.fetch_add(batch, std::memory_order_relaxed);
        if (first >= share.end) break;
        RunIterations(loops, first, std::min(first + batch, share.end), iteration, body);
      }
    }
  };
  pool->workers_.Run(work, !options.then_sleep);
}

}  // namespace gearbox::compute
