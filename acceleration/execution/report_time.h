#pragma once

#include <chrono>
#include <optional>

namespace gearbox {

// When the thing that a NodeProfiler or a DelegateObserver is being told of ended. That is now,
// unless it happened in a child process, whose reports come after its run.
class ReportTime {
 public:
  using Clock = std::chrono::steady_clock;

  static Clock::time_point Get() { return replayed ? *replayed : Clock::now(); }

  // Applies to the calling thread, for as long as it lives.
  explicit ReportTime(Clock::time_point time) { replayed = time; }
  ReportTime(const ReportTime&) = delete;
  ReportTime& operator=(const ReportTime&) = delete;
  ~ReportTime() { replayed.reset(); }

 private:
  static inline thread_local std::optional<Clock::time_point> replayed;
};

}  // namespace gearbox
