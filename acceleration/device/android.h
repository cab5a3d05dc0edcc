// Android's thermal and performance hint APIs. They are looked up at run time, since they came with
// API levels 30 and 33. Where they are missing, all of this does nothing.

#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/fork_safety.h"

namespace gearbox::android {

// From 0 for no throttling to 6 for shutdown. Negative if it is unknown.
int ThermalStatus();

// Tells the system how long each run took against a target, so that it can choose cores and clock
// speeds for the threads that did the work.
class PerformanceHints {
 public:
  // Null if the system takes no hints, or the target is not positive.
  static std::unique_ptr<PerformanceHints> Create(std::chrono::nanoseconds target);
  PerformanceHints(const PerformanceHints&) = delete;
  PerformanceHints& operator=(const PerformanceHints&) = delete;
  ~PerformanceHints();

  // Counts the calling thread among those that work on runs. Thread-safe.
  void AddThisThread();
  // On the thread that made the run, which is added too. One call at a time.
  void Report(std::chrono::nanoseconds time);

 private:
  struct Api;

  PerformanceHints(const Api& api, std::chrono::nanoseconds target) : api_(api), target_(target) {}

  const Api& api_;
  const std::chrono::nanoseconds target_;
  const ForkDetector fork_;  // A child has neither the threads nor the connection to the system.
  void* session_ = nullptr;

  ForkSafeMutex mutex_;  // For what follows.
  std::vector<int32_t> threads_;
  bool has_new_thread_ = false;
};

}  // namespace gearbox::android
