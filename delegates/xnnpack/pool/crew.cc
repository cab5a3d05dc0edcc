#include "delegates/xnnpack/pool/crew.h"

#include <chrono>

#include "delegates/xnnpack/pool/waiting.h"

namespace gearbox::xnnpack {

Crew::Crew(int threads) : helpers_(threads - 1) {
  for (int thread = 1; thread < threads; ++thread) {
    helpers_[thread - 1].Start([this, thread] { Help(thread); });
  }
}

Crew::~Crew() {
  is_stopping_ = true;
  Announce();
}

void Crew::Run(absl::FunctionRef<void(int)> work, bool more_follows) {
  work_ = &work;
  gate_.store(kOpen, std::memory_order_release);
  Announce();
  // Only now, or a helper that is waiting for this very job would go to sleep.
  more_follows_.store(more_follows, std::memory_order_relaxed);
  work(0);
  gate_.fetch_and(~kOpen, std::memory_order_relaxed);
  WaitUntil([this] { return gate_.load(std::memory_order_acquire) == 0; });
}

// A helper counts itself asleep before it looks at jobs_, so one of the two sees the other.
void Crew::Announce() {
  ++jobs_;
  if (sleepers_ == 0) return;
  {
    const std::lock_guard lock(sleep_);
  }
  announced_.notify_all();
}

void Crew::AwaitJobAfter(uint32_t seen) {
  using Clock = std::chrono::steady_clock;
  // Beyond this, the cost of waking is small beside the wait.
  const Clock::time_point bedtime = Clock::now() + std::chrono::milliseconds(1);
  const auto has_come = [&] { return jobs_ != seen; };
  WaitUntil([&] {
    return has_come() || !more_follows_.load(std::memory_order_relaxed) || Clock::now() > bedtime;
  });
  if (has_come()) return;
  std::unique_lock lock(sleep_);
  ++sleepers_;
  announced_.wait(lock, has_come);
  --sleepers_;
}

void Crew::Help(int thread) {
  for (uint32_t seen = 0;;) {
    AwaitJobAfter(seen);
    seen = jobs_;
    if (is_stopping_) return;
    for (uint32_t gate = gate_.load(std::memory_order_relaxed); (gate & kOpen) != 0;) {
      if (!gate_.compare_exchange_weak(gate, gate + 1, std::memory_order_acquire)) continue;
      (*work_)(thread);
      gate_.fetch_sub(1, std::memory_order_release);
      break;
    }
  }
}

}  // namespace gearbox::xnnpack
