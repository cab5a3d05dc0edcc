#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace gearbox::cpu {

// A part of a partition that must be complete before the next begins. Its tasks are independent.
class Stage {
 public:
  using TimeReport = absl::FunctionRef<void(std::string_view name, std::chrono::nanoseconds time)>;

  virtual ~Stage() = default;

  // Called before the first run, and whenever buffers have moved.
  virtual absl::Status Bind() { return absl::OkStatus(); }
  // `scratch` is the calling thread's. If `resumes`, that thread has just run task - 1, and has
  // left its scratch alone. Only a stage of one task may fail.
  virtual absl::Status Run(int task, bool resumes, char* scratch) = 0;
  // Accounts for the run that just took `time`.
  virtual void Report(std::chrono::nanoseconds time, TimeReport report) const {
    report(name, time);
  }

  std::string name;
  int tasks = 1;
  size_t scratch_bytes = 0;
  // It hands work to the thread pool itself, so it must be called from outside the pool.
  bool uses_pool = false;
};

// Work of fewer cycles is not worth a barrier and the traffic between caches.
inline constexpr int64_t kLeastSharedCycles = 12'000;

}  // namespace gearbox::cpu
