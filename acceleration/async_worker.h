#pragma once

#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "base/thread.h"

namespace gearbox {

// A thread that does one job at a time, and then calls that job's callback. A callback may call
// anything here, and may destroy the worker.
class AsyncWorker {
 public:
  AsyncWorker();
  ~AsyncWorker();

  // Fails if a job has not begun yet, after Close, or if the system has no thread to give.
  absl::Status Start(std::function<absl::Status()> job, std::function<void(absl::Status)> done);
  // Until all jobs and callbacks are over. In a callback it returns at once.
  void Wait();
  // A job that has not begun never will, and its callback gets kCancelled.
  void Close();

 private:
  struct State;

  // The thread keeps it, in case it outlasts the worker.
  const std::shared_ptr<State> state_;
  Thread thread_;
};

}  // namespace gearbox
