// What a Runner offers the delegates that it runs. A plugin may ignore all of it.

#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

namespace gearbox {

// Tells a run that the app has cancelled it, or that its deadline has passed.
class StopToken {
 public:
  using Clock = std::chrono::steady_clock;

  // For any thread that works on the run. Once true, it stays so until the run ends. A delegate
  // may then return kTfLiteCancelled, and leave its outputs and the variables in any state.
  bool IsRequested() const {
    return is_armed_ &&
           (IsCancelled() || (deadline_ != Clock::time_point::max() && Clock::now() >= deadline_));
  }

  // The rest is for the runner. A run is cancelled if the count differs from what it was when the
  // app asked for that run. These two may be called on any thread.
  uint32_t cancellations() const { return cancellations_.load(std::memory_order_relaxed); }
  void Cancel() { cancellations_.fetch_add(1, std::memory_order_relaxed); }

  // These two enclose a run that may be stopped.
  void Arm(uint32_t cancellations_before, Clock::time_point deadline) {
    cancellations_before_ = cancellations_before;
    deadline_ = deadline;
    is_armed_ = true;
  }
  void Disarm() { is_armed_ = false; }
  bool is_armed() const { return is_armed_; }
  Clock::time_point deadline() const { return deadline_; }
  bool IsCancelled() const { return cancellations() != cancellations_before_; }

 private:
  std::atomic<uint32_t> cancellations_{0};
  uint32_t cancellations_before_ = 0;
  Clock::time_point deadline_;
  bool is_armed_ = false;
};

// What the runners of one Service have in common. Thread-safe.
class SharedResources {
 public:
  virtual ~SharedResources() = default;

  // The object that is kept under `key`, such as a pool of threads. If there is none, `fresh` is
  // kept from now on. Use an address of the plugin's own as the key.
  virtual std::shared_ptr<void> Share(const void* key, std::shared_ptr<void> fresh) = 0;

  // Waits until so many threads, the caller's included, may compute within the service's budget.
  // Callers are served in order. False, with nothing acquired, if `stop` is requested first. A
  // caller must not acquire again before it has released.
  virtual bool AcquireThreads(int count, const StopToken* stop) = 0;
  virtual void ReleaseThreads(int count) = 0;
};

// Fields may be added. What they refer to outlives the delegate.
struct RunResources {
  const StopToken* stop = nullptr;
  SharedResources* shared = nullptr;  // Null outside a Service.
  // If set, call it on each of the delegate's worker threads, so that the system can be told which
  // threads a run needs. Calling it again does no harm.
  std::function<void()> on_worker_thread;
};

}  // namespace gearbox
