#pragma once

#include <pthreadpool.h>

#include <map>
#include <memory>
#include <mutex>

#include "base/fork_safety.h"

namespace gearbox::xnnpack {

// A delegate's workers. A pool wakes all its threads or none, so there is one for each size that a
// partition has asked for. A child of fork() gets new pools, and must not use those of its parent.
class ThreadPools {
 public:
  // Null for one thread, or if threads cannot be started. To pthreadpool, that means the caller's.
  pthreadpool_t Get(int threads) {
    if (threads <= 1) return nullptr;
    Pools& pools = pools_.get();
    const std::lock_guard<std::mutex> lock(pools.mutex);
    const auto [entry, is_new] = pools.by_size.try_emplace(threads, nullptr, pthreadpool_destroy);
    if (is_new) {
      entry->second.reset(pthreadpool_create(threads));
      Rest(entry->second.get());  // The original pthreadpool's workers begin by spinning.
    }
    return entry->second.get();
  }

  // Sends the workers to sleep. They would otherwise wait for more work, and spin meanwhile.
  static void Rest(pthreadpool_t pool) {
    pthreadpool_parallelize_1d(
        pool, [](void*, size_t) {}, nullptr, 2, PTHREADPOOL_FLAG_YIELD_WORKERS);
  }

 private:
  struct Pools {
    std::mutex mutex;
    std::map<int, std::unique_ptr<pthreadpool, decltype(&pthreadpool_destroy)>> by_size;
  };

  PerProcess<Pools> pools_;
};

}  // namespace gearbox::xnnpack
