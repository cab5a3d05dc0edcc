// The side of the protocol that touches the candidate.

#pragma once

#include <chrono>
#include <memory>
#include <string_view>
#include <vector>

#include "acceleration/execution/delegated_interpreter.h"
#include "acceleration/isolation/protocol.h"
#include "acceleration/state/crash_marker.h"
#include "base/process.h"

namespace gearbox {

Stage StageOf(protocol::Request::Kind kind);

// Answers the requests that need no shared memory, and so can serve on a thread of the app too.
class ModelServer {
 public:
  // Borrows the job, and the model, the resolver and the registry of `parts`.
  ModelServer(const protocol::Job& job, const InterpreterParts& parts);
  virtual ~ModelServer() = default;

  virtual protocol::Reply Answer(protocol::Request& request);

 protected:
  // Call it before anything else can change errno.
  static protocol::Reply FailureReply(Outcome outcome, const absl::Status& status);

  const protocol::Job& job_;
  InterpreterParts parts_;
  std::unique_ptr<DelegatedInterpreter> interpreter_;  // From kCreate until kTearDown.

 private:
  absl::Status Create();
  absl::Status Prepare(std::string_view body);
  absl::Status Run();
  absl::Status RunFor(std::chrono::nanoseconds duration, std::vector<double>& times);
  protocol::Reply Time();

  EntryPoint entry_;
  TensorCopies inputs_;
  TensorCopies outputs_;
  std::chrono::nanoseconds last_run_{};
  bool has_workers_ = false;
};

// Until the teardown, or until the channel closes. `marker` covers the candidate in the app's own
// process, and is null in a child.
void ServeRequests(const Channel& channel, ModelServer& server,
                   std::unique_ptr<CrashMarker> marker);

}  // namespace gearbox
