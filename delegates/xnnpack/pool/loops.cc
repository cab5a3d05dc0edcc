#include "delegates/xnnpack/pool/loops.h"

#include <pthreadpool.h>

#include <algorithm>

#if defined(__SSE__)
#include <xmmintrin.h>
#endif

namespace gearbox::xnnpack {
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
#else
constexpr size_t kFlushBits = 0;
size_t FloatControl() { return 0; }
void SetFloatControl(size_t /*bits*/) {}
#endif

// While it lives, this thread treats subnormal numbers as zero if the flags say so.
class FloatMode {
 public:
  explicit FloatMode(uint32_t flags)
      : before_((flags & PTHREADPOOL_FLAG_DISABLE_DENORMALS) != 0 ? FloatControl() : kFlushBits) {
    if (changes()) SetFloatControl(before_ | kFlushBits);
  }
  ~FloatMode() {
    if (changes()) SetFloatControl(before_);
  }

 private:
  bool changes() const { return (before_ & kFlushBits) != kFlushBits; }

  size_t before_;
};

size_t TurnsOf(const Loop& loop) { return (loop.range + loop.tile - 1) / loop.tile; }

// Runs the turns from `first` to before `end`, counted through all the loops.
void RunTurns(absl::Span<const Loop> loops, size_t first, size_t end, Turn& turn,
              absl::FunctionRef<void(const Turn&)> body) {
  const auto move_to = [&](size_t depth, size_t at) {
    turn.at[depth] = at;
    turn.size[depth] = std::min(loops[depth].tile, loops[depth].range - at);
  };
  for (size_t depth = loops.size(), rest = first; depth-- > 0;) {
    const size_t turns = rest == 0 ? 1 : TurnsOf(loops[depth]);
    move_to(depth, rest % turns * loops[depth].tile);
    rest /= turns;
  }
  for (; first < end; ++first) {
    body(turn);
    for (size_t depth = loops.size(); depth-- > 0;) {
      const size_t next = turn.at[depth] + turn.size[depth];
      const bool wraps = next == loops[depth].range;
      move_to(depth, wraps ? 0 : next);
      if (!wraps) break;
    }
  }
}

}  // namespace

void LoopPool::Run(LoopPool* pool, absl::Span<const Loop> loops, uint32_t flags,
                   absl::FunctionRef<void(const Turn&)> body) {
  size_t total = 1;
  for (const Loop& loop : loops) {
    if (loop.range == 0) return;
    total *= TurnsOf(loop);
  }
  if (pool == nullptr || total == 1) {
    const FloatMode mode(flags);
    Turn turn = {};
    return RunTurns(loops, 0, total, turn, body);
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
    const FloatMode mode(flags);
    Turn turn = {thread};
    for (size_t other = 0; other < threads; ++other) {
      Share& share = pool->shares_[(thread + other) % threads];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const size_t first = share.next.fetch_add(batch, std::memory_order_relaxed);
        if (first >= share.end) break;
        RunTurns(loops, first, std::min(first + batch, share.end), turn, body);
      }
    }
  };
  pool->crew_.Run(work, (flags & PTHREADPOOL_FLAG_YIELD_WORKERS) == 0);
}

}  // namespace gearbox::xnnpack
