#pragma once

#include <pthread.h>

#include <functional>
#include <utility>

#include "base/fork_safety.h"

namespace gearbox {

// Unlike std::thread, it fails without an exception and joins when it is destroyed.
class Thread {
 public:
  Thread() = default;
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread() { Join(); }

  // Joins any earlier work first. False if the system has no thread to give.
  bool Start(std::function<void()> work) {
    Join();
    work_ = std::move(work);
    const auto run = [](void* self) -> void* {
      static_cast<Thread*>(self)->work_();
      return nullptr;
    };
    fork_ = {};
    started_ = pthread_create(&handle_, nullptr, run, this) == 0;
    return started_;
  }

  void Join() {
    if (std::exchange(started_, false) && !fork_.HasForked()) pthread_join(handle_, nullptr);
  }

 private:
  std::function<void()> work_;
  pthread_t handle_ = {};
  bool started_ = false;
  ForkDetector fork_;  // A forked child has no thread to join.
};

}  // namespace gearbox
