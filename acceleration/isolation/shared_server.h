// What a child process runs: a ModelServer that can also work in its runner's own tensors.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "acceleration/isolation/model_server.h"
#include "acceleration/isolation/reports.h"
#include "acceleration/isolation/shared_protocol.h"
#include "base/shared_memory.h"
#include "runtime/model_state.h"

namespace gearbox {

class SharedServer final : public ModelServer {
 public:
  // Shared memory comes by `channel`, which is borrowed.
  SharedServer(const protocol::Job& job, const InterpreterParts& parts, const Channel& channel)
      : ModelServer(job, parts), channel_(channel) {}
  // The interpreter points at members of this class.
  ~SharedServer() override { interpreter_.reset(); }

  protocol::Reply Answer(protocol::Request& request) override;

 private:
  // Each gives the body of its reply.
  absl::StatusOr<std::string> Serve(const protocol::Request& request);
  absl::StatusOr<std::string> Describe(std::string_view body);
  absl::StatusOr<std::string> RunShared(std::string_view body);

  absl::Status Configure(std::string_view body);
  absl::Status Map(std::string_view body);
  absl::Status RestoreState(std::string_view body);
  absl::Status Fit(IoBindings& entry);
  absl::Status Connect(IoBindings& entry);
  absl::StatusOr<std::string> Collect(const IoBindings& entry);
  char* AddressOf(const protocol::Place& place) const;

  const Channel& channel_;
  std::optional<protocol::Configuration> configuration_;  // Validation gives none.
  std::shared_ptr<ReportRecorder> reports_;
  std::unique_ptr<SharedMemory> stop_token_;
  std::map<int, std::unique_ptr<SharedMemory>> blocks_;
  std::map<std::string, IoBindings> entries_;  // By signature.
  std::optional<ModelState> state_;            // Its tables are those that the app has.
  protocol::SharedRun run_;
  protocol::SharedResult result_;
};

}  // namespace gearbox
