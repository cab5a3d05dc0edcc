// What Gearbox's workers share: the protocol that litert/measuring.py describes.

#pragma once

#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/file.h"
#include "base/statistics.h"
#include "base/status_macros.h"

namespace gearbox {

using Clock = std::chrono::steady_clock;

inline double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// A number from /proc/self/status. Sizes are in kilobytes.
inline long ProcessStatus(const std::string& field) {
  const std::string status = ReadFile("/proc/self/status", 1 << 20).value_or("");
  const size_t at = status.find(field);
  return at == std::string::npos ? 0 : std::strtol(&status[at + field.size()], nullptr, 10);
}

// Make one just before opening the model.
class Launch {
 public:
  // `run` returns the time that counts. `settle` is called before the first turn.
  absl::Status Serve(
      absl::FunctionRef<absl::StatusOr<double>()> run,
      absl::FunctionRef<void()> settle = [] {}) const {
    GEARBOX_RETURN_IF_ERROR(run().status());
    const double seconds = SecondsSince(start_);
    const long faults = PageFaults() - faults_;
    GEARBOX_RETURN_IF_ERROR(run().status());
    std::printf("%.9f %ld %ld\n", seconds, ProcessStatus("VmHWM:") - resident_, faults);
    std::fflush(stdout);
    settle();
    for (char line[64]; std::fgets(line, sizeof line, stdin) != nullptr;) {
      const double turn = std::strtod(line, nullptr);
      GEARBOX_RETURN_IF_ERROR(run().status());
      std::vector<double> times;
      for (const auto start = Clock::now(); times.empty() || SecondsSince(start) < turn;) {
        GEARBOX_ASSIGN_OR_RETURN(times.emplace_back(), run());
      }
      const double total = std::accumulate(times.begin(), times.end(), 0.0);
      std::printf("%.9f %.9f\n", Median(times), total / static_cast<double>(times.size()));
      std::fflush(stdout);
    }
    return absl::OkStatus();
  }

 private:
  // Returns the present size.
  static long ResetPeak() {
    if (FILE* file = std::fopen("/proc/self/clear_refs", "w")) {
      std::fputs("5", file);
      std::fclose(file);
    }
    return ProcessStatus("VmRSS:");
  }

  static long PageFaults() {
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt + usage.ru_majflt;
  }

  long resident_ = ResetPeak();
  long faults_ = PageFaults();
  Clock::time_point start_ = Clock::now();
};

}  // namespace gearbox
