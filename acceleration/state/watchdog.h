#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>

#include "base/thread.h"

namespace gearbox {

// Watches how long calls last, from a thread of its own, so that the calls never read a clock. The
// thread sleeps for good while no calls are made.
class Watchdog {
 public:
  using Duration = std::chrono::microseconds;

  // `on_busy` is called on that thread at each `interval` of a call, with the least time that the
  // call has lasted. Looks are counted in place of time, so that a process which the system froze
  // in the middle of a call does not wake to find that call late.
  Watchdog(Duration interval, std::function<void(Duration)> on_busy);
  ~Watchdog();

  // Call it as each call begins, and again as it ends.
  void Step() {
    ++steps_;
    if (is_asleep_) Wake();
  }
  // For `on_busy`: whether the call that it was told of has ended since.
  bool HasMovedOn() const { return steps_ != last_seen_; }

 private:
  void Wake();
  void Watch(Duration interval, const std::function<void(Duration)>& on_busy);

  std::atomic<uint64_t> steps_{0};  // Odd during a call.
  uint64_t last_seen_ = 0;
  std::atomic<bool> is_asleep_{false};
  std::mutex mutex_;
  std::condition_variable woken_;
  bool is_closing_ = false;
  Thread thread_;
};

}  // namespace gearbox
