#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "acceleration/execution/delegated_interpreter.h"
#include "acceleration/isolation/connection.h"
#include "acceleration/record.h"
#include "acceleration/state/crash_marker.h"
#include "acceleration/validation/coverage.h"
#include "base/process.h"

namespace gearbox {

// Says for how long something has been waited for. Thread-safe.
class WaitClock {
 public:
  void Start() { since_ = Clock::now(); }
  void Stop() { since_ = Clock::time_point::max(); }
  // Negative while it is stopped.
  std::chrono::nanoseconds Elapsed() const { return Clock::now() - since_.load(); }

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<Clock::time_point> since_{Clock::time_point::max()};
};

// Where and how candidates are tried. It is borrowed by its processes.
struct TrialConfig {
  InterpreterParts parts;
  std::string signature;
  InputShapes shapes;
  std::string child_program;
  bool in_process = false;
  // Covers a candidate that has to be tried in this process. May be empty.
  std::function<std::unique_ptr<CrashMarker>(const Candidate&)> mark;
  std::atomic<bool> cancelled{false};
  mutable WaitClock waiting;  // For an answer of the candidate's.
};

// What came of trying a candidate.
struct TrialResult {
  bool ok() const { return outcome == Outcome::kOk; }

  Outcome outcome = Outcome::kOk;
  std::string reason;
  // Empty if it had a process of its own.
  std::string why_not_isolated;
  Stage stage = Stage::kIdle;   // Of a failure.
  ChildProcess::Ending ending;  // Of a crash.
  // The failure came of a shortage or a kill, and is no fault of the candidate's.
  bool is_transient = false;
  // It passed without samples, but would fail if real inputs were on another scale.
  bool is_provisional = false;
  coverage::Items coverage;  // Of a pass.
};

// One life of a candidate, from set-up to teardown, in a child process or else on a thread. After a
// failure, calls do nothing but give null or false; result() has the first failure.
class TrialProcess {
 public:
  using Duration = std::chrono::nanoseconds;

  // `time_limit` is for all calls together. Time between calls does not count.
  TrialProcess(const TrialConfig& config, const Candidate& candidate, std::vector<int> probes,
               Duration time_limit);
  TrialProcess(const TrialProcess&) = delete;
  TrialProcess& operator=(const TrialProcess&) = delete;
  ~TrialProcess();

  std::optional<Duration> SetUp();
  // The outputs and then the probes, `count` in all. `what` names the run in a failure's reason.
  std::optional<TensorCopies> Run(const TensorCopies& inputs, size_t count,
                                  const std::string& what);
  // A short burst of runs on the last inputs: their median time, and the last one's tensors.
  std::optional<protocol::Reply> Repeat();
  // Records that the outputs are wrong, unless there is a failure already.
  void Reject(const std::string& reason);
  // Also after an error that the candidate survived.
  void TearDown();

  void SetTimeLimit(Duration time_limit) { connection_.SetTimeLimit(time_limit); }
  // Of the last run, as the candidate's side saw it.
  Duration last_duration() const { return last_duration_; }
  Duration spent() const { return connection_.spent(); }
  Duration left() const { return connection_.time_limit() - spent(); }
  const TrialResult& result() const { return result_; }

 private:
  struct Worker;

  absl::Status StartThread(const protocol::Job& job);
  absl::Status CheckCancelled() const;
  std::optional<protocol::Reply> Call(protocol::Request::Kind kind, const std::string& when,
                                      std::string_view body = {}, const TensorCopies& inputs = {});
  void Record(const Connection::Loss& loss);

  const TrialConfig& config_;
  Connection connection_;
  Duration last_duration_{};
  TrialResult result_;
  Stage stage_ = Stage::kSetUp;
  bool is_listening_ = false;
};

}  // namespace gearbox
