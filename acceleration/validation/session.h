#pragma once

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "acceleration/engine.h"
#include "acceleration/record.h"
#include "acceleration/state/crash_marker.h"
#include "acceleration/validation/protocol.h"
#include "base/process.h"

namespace gearbox {

// Where and how candidates are tried. It is borrowed by its sessions.
struct Venue {
  EngineParts parts;
  std::string signature;
  InputShapes shapes;
  std::string child_program;
  bool in_process = false;
  // Covers a candidate that has to be tried in this process. May be empty.
  std::function<std::shared_ptr<CrashMarker>(const Candidate&)> mark;
  std::atomic<bool> cancelled{false};
};

// What came of trying a candidate.
struct Finding {
  bool ok() const { return outcome == Outcome::kOk; }
  // From outside, which may be no fault of the candidate's.
  bool was_killed() const { return ending.signal == SIGKILL || ending.signal == SIGTERM; }

  Outcome outcome = Outcome::kOk;
  std::string reason;
  // Empty if it had a process of its own.
  std::string why_not_isolated;
  Stage stage = Stage::kIdle;   // Of a failure.
  ChildProcess::Ending ending;  // Of a crash.
  // It passed without samples, but would fail if real inputs were on another scale.
  bool wants_sample = false;
};

// One life of a candidate, from set-up to teardown, in a child process or else on a thread. After a
// failure, calls do nothing but give null or false; finding() has the first failure.
class Session {
 public:
  using Duration = std::chrono::nanoseconds;

  // `allowance` is for all calls together. Time between calls does not count.
  Session(const Venue& venue, const Candidate& candidate, std::vector<int> probes,
          Duration allowance);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  std::optional<Duration> SetUp();
  // The outputs and then the probes, `count` in all. `what` names the run in a failure's reason.
  std::optional<TensorCopies> Run(const TensorCopies& inputs, size_t count,
                                  const std::string& what);
  // A short burst of runs on the last inputs: their median time, and the last one's tensors.
  std::optional<protocol::Reply> Repeat();
  // Makes wrong results the finding, unless there is a failure already.
  void Reject(const std::string& reason);
  // Also after an error that the candidate survived.
  void TearDown();

  void SetAllowance(Duration allowance) { allowance_ = allowance; }
  // Of the last run, as the candidate's side saw it.
  Duration last_duration() const { return last_duration_; }
  Duration spent() const { return spent_; }
  Duration left() const { return allowance_ - spent_; }
  const Finding& finding() const { return finding_; }

 private:
  struct Worker;

  absl::Status StartChild();
  absl::Status StartThread();
  absl::Status KeepWaiting();
  absl::StatusOr<protocol::Reply> ReceiveReply();
  std::optional<protocol::Reply> Call(protocol::Request::Kind kind, const TensorCopies& inputs,
                                      const std::string& when);
  void Lose(const absl::Status& cause, const std::string& when);
  std::optional<ChildProcess::Ending> AwaitEnding();
  const Channel& channel() const { return child_ ? child_->channel() : thread_channel_; }

  const Venue& venue_;
  protocol::Job job_;
  Duration allowance_;
  Duration spent_{};
  Duration last_duration_{};
  std::chrono::steady_clock::time_point last_tick_;
  Finding finding_;
  Stage stage_ = Stage::kSetUp;
  bool is_listening_ = false;

  std::unique_ptr<ChildProcess> child_;
  std::shared_ptr<CrashMarker> marker_ = std::make_shared<CrashMarker>();
  Channel thread_channel_;
};

}  // namespace gearbox
