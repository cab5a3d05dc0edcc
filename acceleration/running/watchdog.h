#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>

#include "base/thread.h"

namespace gearbox {

// Notices a run that outlasts its deadline, at no cost to the run but two stores to memory.
class Watchdog {
 public:
  // `on_late` is called at most once, on the watchdog's thread, within 1.25 times `timeout` of the
  // start of the late run.
  Watchdog(std::chrono::milliseconds timeout, std::function<void()> on_late);
  ~Watchdog();

  // Call it as each run begins, and again as it ends.
  void Step() {
    steps_.store(steps_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

 private:
  // False when it is closed.
  bool WaitForLateRun(std::chrono::microseconds interval);

  std::atomic<uint64_t> steps_{0};  // Odd during a run.
  std::mutex mutex_;
  std::condition_variable closing_;
  bool is_closing_ = false;
  Thread thread_;
};

}  // namespace gearbox
