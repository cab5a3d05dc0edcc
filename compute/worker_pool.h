#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/thread.h"

namespace gearbox::compute {

// Threads that help with a job if they come in time. Nobody waits for one that has not come.
class WorkerPool {
 public:
  // `threads` includes the caller. Those that cannot be started are done without.
  explicit WorkerPool(int threads);
  ~WorkerPool();

  // Calls work(0), which must see the whole job taken, and meanwhile work(i) on any workers i that
  // come, perhaps more than once. Returns when none is left in it. If `more_follows`, they then
  // stay awake for a moment. One caller at a time.
  void Run(absl::FunctionRef<void(int)> work, bool more_follows);

 private:
  static constexpr uint32_t kOpen = 1U << 31;

  void Announce();
  void AwaitJobAfter(uint32_t seen);
  void Serve(int thread);

  std::atomic<uint32_t> jobs_{0};
  std::atomic<uint32_t> gate_{0};  // kOpen while workers may join, plus how many are inside.
  const absl::FunctionRef<void(int)>* work_ = nullptr;
  std::atomic<bool> more_follows_{false};
  std::atomic<bool> is_stopping_{false};
  std::atomic<int> sleepers_{0};
  std::mutex sleep_;
  std::condition_variable announced_;
  std::vector<Thread> threads_;  // Last, so that they end first.
};

}  // namespace gearbox::compute
