// What one launch has done in one experiment, kept in a memory-mapped file. Noting something costs
// no system call, and outlives the process; whoever comes next moves it to the event log.

#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "acceleration/experiments/event_log.h"
#include "base/file_lock.h"

namespace gearbox::experiments {

struct LaunchPage;

struct Exposure {
  uint32_t launch = 0;  // As in its crash markers.
  // The fields that all of the launch's events share, from AddField.
  std::string fields;
  // Why the unit is known from the start not to get the arm's first candidate. May be empty.
  std::string fallback_cause;
  std::string left_because;

  // The guardrail, which is off if `stay_id` is empty.
  std::string stay_id;
  int max_crashes = 1;
  int min_runs = 1;
  std::chrono::nanoseconds max_latency = std::chrono::nanoseconds::max();
};

// CountRun is safe on any thread. The caller serialises the rest.
class LaunchFile {
 public:
  // Once this returns, the exposure will be exported whatever becomes of the process.
  static absl::StatusOr<std::unique_ptr<LaunchFile>> Begin(const std::string& folder,
                                                           const Exposure& exposure);
  // Logs what dead processes left behind, crashes included, and applies their guardrails.
  static absl::Status CollectDead(const std::string& folder);
  // The same, and also logs what live launches have done since they were last collected.
  static absl::Status CollectAll(const std::string& folder, EventLog& log);

  LaunchFile(const LaunchFile&) = delete;
  LaunchFile& operator=(const LaunchFile&) = delete;

  void CountRun(std::chrono::nanoseconds time);
  // `slot` is at most kMaxAppMetrics, and is always given with the same `key`.
  void AddToMetric(size_t slot, std::string_view key, double value);

  // Runs from now on are on this candidate. Only the first `set_up` is kept.
  void Select(std::string_view candidate, std::string_view delegate,
              std::chrono::nanoseconds set_up);
  // Whether runs from now on can be held against the arm.
  void JudgeLatency(bool judge) { judges_latency_ = judge; }
  // Only the first cause is kept.
  void FallBack(std::string_view cause);
  // Logs a crash of the running candidate in a child process. A launch counts once.
  absl::Status CountChildsCrash();
  // Ends the unit's stay in the arm, if the guardrail is on.
  absl::Status LeaveArm(std::string_view reason);
  // Logs the launch. After a failure it stays in its file, for a later collection.
  absl::Status End();

 private:
  LaunchFile(std::string folder, FileMapping mapping)
      : folder_(std::move(folder)),
        mapping_(std::move(mapping)),
        page_(reinterpret_cast<LaunchPage*>(mapping_.data())) {}

  static absl::StatusOr<std::unique_ptr<LaunchFile>> Map(const std::string& folder, FileRef file);
  static absl::Status Collect(const std::string& folder, const std::string& path, EventLog* log);
  absl::Status Offend(std::string_view reason, int limit);
  void LookForCrash();
  absl::Status Finish(EventLog* log);
  absl::Status Flush(EventLog& log);
  absl::Status LogStaged(EventLog& log, bool may_be_logged);

  std::string folder_;
  FileMapping mapping_;
  LaunchPage* page_;
  std::optional<FileLock> lock_;  // Held while the launch lives.
  std::chrono::nanoseconds max_latency_{};
  std::atomic<bool> judges_latency_{false};
};

}  // namespace gearbox::experiments
