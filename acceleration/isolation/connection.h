// The app's side of the protocol, for validation and for a runner alike: it starts a child, waits
// for replies under a deadline, and says what became of a child that gave none.

#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "acceleration/isolation/protocol.h"
#include "base/process.h"

namespace gearbox {

// How long a candidate may take to set this model up, unless the settings say.
std::chrono::nanoseconds DefaultSetUpLimit(const InterpreterParts& parts);

// Tells that this program has called ServeValidationIfAsked. `name` must last.
void DeclareProgramAsChild(const char* name);

// Use it from one thread at a time. Destroying it kills the child.
class Connection {
 public:
  using Duration = std::chrono::nanoseconds;
  using SendModel = absl::FunctionRef<absl::Status(const Channel&, Channel::KeepWaiting)>;

  // Why no reply came.
  struct Loss {
    Outcome outcome;  // kCrashed or kTimedOut.
    std::string reason;
    std::optional<ChildProcess::Ending> ending;
    // It came of a shortage or a kill, and is no fault of the candidate's.
    bool is_transient;
  };

  // `interrupt` is asked now and then while a call waits, and an error ends that call.
  explicit Connection(std::function<absl::Status()> interrupt) : interrupt_(std::move(interrupt)) {}

  // With an empty `program`, finds one as ValidationOptions::child_program says. kResourceExhausted
  // means a shortage, which may pass. A failure leaves no child.
  absl::Status StartChild(std::string program, const InterpreterParts& parts, protocol::Job job,
                          SendModel send_model);
  // In place of that: the other end is served by a thread.
  void Attach(Channel channel) { thread_channel_ = std::move(channel); }

  bool has_child() const { return child_ != nullptr; }
  const Channel& channel() const { return child_ ? child_->channel() : thread_channel_; }

  // After an error of these, call Lose.
  absl::Status Send(std::string_view request);
  absl::StatusOr<protocol::Reply> Receive();
  // Ends the child. `when` completes a sentence, such as "during set-up".
  Loss Lose(const absl::Status& cause, const std::string& when);
  // After kTearDown. Null if the child exits in time and as it should.
  std::optional<Loss> AwaitExit();
  void KillChild() { child_.reset(); }

  // The limit is on the time that calls spend waiting, all together. Time during which the app is
  // suspended does not count.
  void SetTimeLimit(Duration time_limit) { time_limit_ = time_limit; }
  void ResetSpent() { spent_ = {}; }
  Duration time_limit() const { return time_limit_; }
  Duration spent() const { return spent_; }

 private:
  absl::Status Greet(const std::string& name, const protocol::Job& job, SendModel send_model);
  absl::Status KeepWaiting();
  std::optional<ChildProcess::Ending> AwaitEnding();

  const std::function<absl::Status()> interrupt_;
  Duration time_limit_{};
  Duration spent_{};
  std::chrono::steady_clock::time_point last_tick_;
  std::unique_ptr<ChildProcess> child_;
  Channel thread_channel_;
};

}  // namespace gearbox
