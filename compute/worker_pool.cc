#include "compute/worker_pool.h"

#include <chrono>

#include "compute/waiting.h"

namespace gearbox::compute {

WorkerPool::WorkerPool(int threads) : threads_(threads - 1) {
  for (int thread = 1; thread < threads; ++thread) {
    threads_[thread - 1].Start([this, thread] { Serve(thread); });
  }
}

WorkerPool::~WorkerPool() {
  is_stopping_ = true;
  Announce();
}

void WorkerPool::Run(absl::FunctionRef<void(int)> work, bool more_follows) {
  work_ = &work;
  gate_.store(kOpen, std::memory_order_release);
  Announce();
  // Only now, or a worker that is waiting for this very job would go to sleep.
  more_follows_.store(more_follows, std::memory_order_relaxed);
  work(0);
  gate_.fetch_and(~kOpen, std::memory_order_relaxed);
  WaitUntil([this] { return gate_.load(std::memory_order_acquire) == 0; });
}

// A worker counts itself asleep before it looks at jobs_, so one of the two sees the other.
void WorkerPool::Announce() {
  ++jobs_;
  if (sleepers_ == 0) return;
  {
    const std::lock_guard lock(sleep_);
  }
  announced_.notify_all();
}

void WorkerPool::AwaitJobAfter(uint32_t seen) {
  using Clock = std::chrono::steady_clock;
  // Beyond this, the cost of waking is small beside the wait.
  const Clock::time_point deadline = Clock::now() + std::chrono::microseconds(400);
  const auto has_come = [&] { return jobs_ != seen; };
  WaitUntil([&] {
    return has_come() || !more_follows_.load(std::memory_order_relaxed) || Clock::now() > deadline;
  });
  if (has_come()) return;
  std::unique_lock lock(sleep_);
  ++sleepers_;
  announced_.wait(lock, has_come);
  --sleepers_;
}

void WorkerPool::Serve(int thread) {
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

}  // namespace gearbox::compute
