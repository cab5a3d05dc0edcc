#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "base/fork_safety.h"

namespace gearbox::cpu {

// A pool of threads. It is an interface because a provider may need its library's own kind of pool,
// and two pools would compete for the processors.
class Workers {
 public:
  virtual ~Workers() = default;

  // Includes the calling thread.
  virtual int count() const = 0;
  // Calls `work` once with each number below count(), with subnormal numbers flushed to zero. The
  // calls need not be concurrent. Unless `then_sleep`, the workers then spin for a moment.
  virtual void Run(absl::FunctionRef<void(int)> work, bool then_sleep) = 0;

  // These two enclose each run of a partition. The first returns how often the pool has paused so
  // far: been idle between two runs for longer than its workers spin.
  uint32_t BeginRun() {
    if (Clock::now() - ended_.load(std::memory_order_relaxed) > kLongestGap) ++pauses_;
    return pauses_;
  }
  void EndRun() { ended_.store(Clock::now(), std::memory_order_relaxed); }

  void Sleep() {
    Run([](int) {}, /*then_sleep=*/true);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::microseconds kLongestGap{200};

  std::atomic<Clock::time_point> ended_{};
  std::atomic<uint32_t> pauses_{0};
};

// What whoever runs a delegate has a say in. Thread-safe.
class RunControl {
 public:
  virtual ~RunControl() = default;

  // Once true, it stays so until the run ends.
  virtual bool ShouldStop() const = 0;
  // These two enclose a partition's run on so many threads. The first may wait for other models,
  // and gives false if the run is stopped meanwhile.
  virtual bool AcquireThreads(int count) = 0;
  virtual void ReleaseThreads(int count) = 0;
  // A plan has been made that uses this pool.
  virtual void OnPoolUsed(Workers& pool) = 0;
};

// The pools of a delegate, or of several. A pool wakes all its threads or none, so there is one for
// each size that a partition has asked for. A child of fork() gets new pools, and must not use
// those of its parent.
class WorkersBySize {
 public:
  using Factory = std::unique_ptr<Workers>(int threads);

  explicit WorkersBySize(Factory* factory) : factory_(factory) {}

  Factory* factory() const { return factory_; }

  // Null for one thread. The caller then does the work alone.
  Workers* Get(int threads) {
    if (threads <= 1) return nullptr;
    Pools& pools = pools_.get();
    const std::lock_guard<std::mutex> lock(pools.mutex);
    std::unique_ptr<Workers>& workers = pools.by_size[threads];
    if (workers == nullptr) workers = factory_(threads);
    return workers.get();
  }

 private:
  struct Pools {
    std::mutex mutex;
    std::map<int, std::unique_ptr<Workers>> by_size;
  };

  Factory* factory_;
  PerProcess<Pools> pools_;
};

}  // namespace gearbox::cpu
