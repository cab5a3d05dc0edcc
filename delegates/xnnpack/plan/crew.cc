#include "delegates/xnnpack/plan/crew.h"

#include <thread>

namespace gearbox::xnnpack {

void WaitUntil(const std::atomic<uint32_t>& counter, uint32_t value) {
  // After this long, the thread that has the last task has probably lost its processor.
  constexpr int kSpins = 4000;
  for (int spin = 0; counter.load(std::memory_order_acquire) != value;) {
    if (spin == kSpins) {
      std::this_thread::yield();
      continue;
    }
    ++spin;
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
}

Crew::Crew(int threads) : helpers_(threads - 1) {
  for (int thread = 1; thread < threads; ++thread) {
    helpers_[thread - 1].Start([this, thread] { Help(thread); });
  }
}

Crew::~Crew() {
  const std::lock_guard lock(mutex_);
  is_stopping_ = true;
  changed_.notify_all();
}

void Crew::Run(absl::FunctionRef<void(int)> work) {
  const std::lock_guard turn(turn_);
  work_ = &work;
  gate_.store(kOpen, std::memory_order_release);
  {
    const std::lock_guard lock(mutex_);
    ++jobs_;
  }
  changed_.notify_all();
  work(0);
  gate_.fetch_and(~kOpen, std::memory_order_relaxed);
  WaitUntil(gate_, 0);
}

void Crew::Help(int thread) {
  for (uint64_t seen = 0;;) {
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return is_stopping_ || jobs_ != seen; });
      if (is_stopping_) return;
      seen = jobs_;
    }
    for (uint32_t gate = gate_.load(std::memory_order_relaxed); (gate & kOpen) != 0;) {
      if (!gate_.compare_exchange_weak(gate, gate + 1, std::memory_order_acquire)) continue;
      (*work_)(thread);
      gate_.fetch_sub(1, std::memory_order_release);
      break;
    }
  }
}

}  // namespace gearbox::xnnpack
