#include "base/fork_safety.h"

#include <pthread.h>

namespace gearbox {
namespace {

// Read-locked for each ForkSafeMutex that is held, and write-locked across a fork. By default new
// readers pass a waiting writer, so such mutexes may nest.
pthread_rwlock_t fork_lock = PTHREAD_RWLOCK_INITIALIZER;
std::atomic<uint32_t> fork_depth{0};

void EnterChild() {
  // Unlocking would not do, since the lock knows its owner by a thread id of the parent.
  pthread_rwlock_init(&fork_lock, nullptr);
  ++fork_depth;
}

bool WatchForks() {
  static const bool kIsWatching =
      pthread_atfork([] { pthread_rwlock_wrlock(&fork_lock); },
                     [] { pthread_rwlock_unlock(&fork_lock); }, EnterChild) == 0;
  return kIsWatching;
}

[[maybe_unused]] const bool kWatchingBeforeMain = WatchForks();

}  // namespace

uint32_t ForkDepth() { return fork_depth.load(std::memory_order_relaxed); }

void OnFork(void (*before)(), void (*in_child)()) {
  // Later handlers run earlier before the fork, and later after it.
  WatchForks();
  pthread_atfork(before, nullptr, in_child);
}

void ForkSafeMutex::lock() {
  pthread_rwlock_rdlock(&fork_lock);
  mutex_.lock();
}

void ForkSafeMutex::unlock() {
  mutex_.unlock();
  pthread_rwlock_unlock(&fork_lock);
}

}  // namespace gearbox
