#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/thread.h"

namespace gearbox::xnnpack {

// Spins, and then gives way to other threads.
void WaitUntil(const std::atomic<uint32_t>& counter, uint32_t value);

// Threads that help with a job if they wake in time, and otherwise sleep.
//
// A pthreadpool's caller spins until every worker has answered. After a pause the system often
// wakes one on the caller's own processor, and then both lose milliseconds.
class Crew {
 public:
  // `threads` includes the caller. Those that cannot be started are done without.
  explicit Crew(int threads);
  ~Crew();

  // Calls work(0), which must see the whole job done, and meanwhile work(i) on any helpers i that
  // come, perhaps more than once. Returns when none is left in it. Callers take turns.
  void Run(absl::FunctionRef<void(int)> work);

 private:
  static constexpr uint32_t kOpen = 1U << 31;

  void Help(int thread);

  std::mutex turn_;
  std::mutex mutex_;  // For the next three.
  std::condition_variable changed_;
  uint64_t jobs_ = 0;
  bool is_stopping_ = false;
  const absl::FunctionRef<void(int)>* work_ = nullptr;
  std::atomic<uint32_t> gate_{0};  // kOpen while helpers may join, plus how many are inside.
  std::vector<Thread> helpers_;    // Last, so that they end first.
};

}  // namespace gearbox::xnnpack
