#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "base/fork_safety.h"
#include "configuration/run_resources.h"

namespace gearbox {

// A counting semaphore that serves its callers in order, so that a model which needs every thread
// is not starved by those which need one. Thread-safe. A child of fork() starts with all free.
class ThreadBudget {
 public:
  explicit ThreadBudget(int threads) : threads_(threads) {}

  // As SharedResources::AcquireThreads. A count above the budget takes all of it.
  bool Acquire(int count, const StopToken* stop);
  void Release(int count);

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable changed;
    int in_use = 0;
    std::list<int> waiting;  // Their counts.
  };

  const int threads_;
  PerProcess<State> state_;
};

}  // namespace gearbox
