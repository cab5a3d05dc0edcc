// A runner's child process: its deadlines, the memory that it has been given, and who is to blame
// when it is lost.

#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "acceleration/execution/executor.h"
#include "acceleration/isolation/connection.h"
#include "base/shared_memory.h"

namespace gearbox {

// Use it from one thread at a time. After a loss it can be started again, and then knows nothing.
class IsolatedProcess {
 public:
  using Access = SharedMemory::Access;
  using Kind = protocol::Request::Kind;

  // Borrows the launch, the candidate, what `parts` points at, and an interpreter of the model
  // that has no delegates.
  IsolatedProcess(LaunchContext& launch, const Candidate& candidate, const InterpreterParts& parts,
                  const tflite::Interpreter& plain, int entry_subgraph,
                  const ChildOptions& options);
  IsolatedProcess(const IsolatedProcess&) = delete;
  IsolatedProcess& operator=(const IsolatedProcess&) = delete;
  // Lets the delegate be torn down, if that is quick.
  ~IsolatedProcess();

  bool is_running() const { return connection_.has_child(); }
  // kResourceExhausted for a shortage. Any other error means that there can be no child.
  absl::Status Start();
  void Kill() { connection_.KillChild(); }

  // Fails if the request does, or if the child is lost. kCancelled only if the app stops a run.
  absl::StatusOr<protocol::Reply> Call(Kind kind, std::string_view body = {});
  // The block's number in the child, which is given it if need be.
  absl::StatusOr<int> Map(const std::shared_ptr<SharedMemory>& block, Access access);
  // Ends a child whose reply makes no sense, as if it had crashed.
  absl::Status RejectReply(Kind kind);

  // Of the last error, if it was more than a failure of the request.
  std::optional<Outcome> outcome() const { return outcome_; }
  // Whether that was the loss of a child through no fault of the candidate's.
  bool was_killed() const { return was_killed_; }

 private:
  using Duration = Connection::Duration;

  struct Mapped {
    std::weak_ptr<SharedMemory> block;
    int number;
  };

  absl::Status ShareModel();
  absl::StatusOr<protocol::Reply> Exchange(Kind kind, std::string_view body,
                                           const SharedMemory* block, Access access);
  Duration TimeLimit(Kind kind) const;
  absl::Status PassOnStop();
  void OnStopIgnored();
  absl::Status OnLost(const absl::Status& cause, Kind kind);
  void CountCrash(const Connection::Loss& loss, bool is_late_run);
  StopToken& stop_token() const { return *reinterpret_cast<StopToken*>(stop_token_->data()); }

  LaunchContext& launch_;
  const Candidate& candidate_;
  InterpreterParts parts_;
  const tflite::Interpreter& plain_;
  const int entry_subgraph_;
  const std::string program_;
  const Duration set_up_limit_;
  const Duration run_timeout_;  // The policy's, or zero.
  const bool is_built_in_cpu_;

  std::shared_ptr<SharedMemory> model_;
  std::shared_ptr<SharedMemory> stop_token_;
  std::map<std::pair<const SharedMemory*, Access>, Mapped> mapped_;
  int last_number_ = 0;

  bool has_run_ = false;  // Since the last set-up. A first run may compile programs.
  Duration longest_run_{};
  bool is_in_run_ = false;
  std::optional<Duration> stopped_after_;
  int ignored_stops_ = 0;
  int runs_since_ignored_stop_ = 0;
  std::optional<Outcome> outcome_;
  bool was_killed_ = false;
  Connection connection_;  // Last, so that the child ends before its memory is freed.
};

}  // namespace gearbox
