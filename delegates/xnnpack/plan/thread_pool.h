#pragma once

#include <pthreadpool.h>

#include <memory>
#include <mutex>

namespace gearbox::xnnpack {

// Starts its threads only when some partition has enough work for them.
class ThreadPool {
 public:
  explicit ThreadPool(int size) : size_(size) {}

  int size() const { return size_; }

  // Null if threads cannot be started, which to pthreadpool means the caller's thread alone.
  pthreadpool_t get() {
    std::call_once(started_, [this] {
      pool_.reset(pthreadpool_create(size_));
      Rest(pool_.get());
    });
    return pool_.get();
  }

  // Sends the workers to sleep. They would otherwise spin for some milliseconds.
  static void Rest(pthreadpool_t pool) {
    pthreadpool_parallelize_1d(
        pool, [](void*, size_t) {}, nullptr, 2, PTHREADPOOL_FLAG_YIELD_WORKERS);
  }

 private:
  int size_;
  std::once_flag started_;
  std::unique_ptr<pthreadpool, decltype(&pthreadpool_destroy)> pool_{nullptr, pthreadpool_destroy};
};

}  // namespace gearbox::xnnpack
