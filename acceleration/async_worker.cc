#include "acceleration/async_worker.h"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "base/status_macros.h"

namespace gearbox {

struct AsyncWorker::State {
  void Serve() {
    std::unique_lock lock(mutex);
    thread = std::this_thread::get_id();
    while (true) {
      changed.wait(lock, [this] { return job || is_closed; });
      if (!job) return;
      is_busy = true;
      {
        const auto own_job = std::exchange(job, nullptr);
        const auto own_done = std::exchange(done, nullptr);
        const bool is_wanted = !is_closed;
        lock.unlock();
        own_done(is_wanted ? own_job() : absl::CancelledError("the runner was closed"));
      }
      lock.lock();
      is_busy = false;
      changed.notify_all();
    }
  }

  // Needs the mutex.
  bool IsOwnThread() const { return thread == std::this_thread::get_id(); }

  std::mutex mutex;
  std::condition_variable changed;
  std::thread::id thread;
  std::function<absl::Status()> job;
  std::function<void(absl::Status)> done;
  bool has_thread = false;
  bool is_busy = false;
  bool is_closed = false;
};

AsyncWorker::AsyncWorker() : state_(std::make_shared<State>()) {}

AsyncWorker::~AsyncWorker() {
  Close();
  const std::lock_guard lock(state_->mutex);
  if (state_->IsOwnThread()) thread_.Detach();
}

absl::Status AsyncWorker::Start(std::function<absl::Status()> job,
                                std::function<void(absl::Status)> done) {
  // Held to the end, since the callback may destroy the worker as soon as it is released.
  const std::lock_guard lock(state_->mutex);
  if (state_->is_closed) return absl::CancelledError("the runner is being closed");
  if (state_->job) return absl::FailedPreconditionError("a callback may ask for only one more run");
  if (!state_->has_thread) {
    state_->has_thread =
        thread_.Start([state = state_] { state->Serve(); }, Thread::kDriverStackBytes);
    if (!state_->has_thread) return OverLimit("the system could not start a thread");
  }
  state_->job = std::move(job);
  state_->done = std::move(done);
  state_->changed.notify_all();
  return absl::OkStatus();
}

void AsyncWorker::Wait() {
  std::unique_lock lock(state_->mutex);
  if (state_->IsOwnThread()) return;
  state_->changed.wait(lock, [this] { return !state_->job && !state_->is_busy; });
}

void AsyncWorker::Close() {
  const std::lock_guard lock(state_->mutex);
  state_->is_closed = true;
  state_->changed.notify_all();
}

}  // namespace gearbox
