#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "acceleration/isolation/isolated_process.h"
#include "acceleration/isolation/shared_protocol.h"
#include "runtime/model_state.h"

namespace gearbox {

// The variables of a model that runs in a child, as they were after the last accepted run.
class ChildState {
 public:
  // Where the next run is to leave them. That is never where the accepted ones are.
  absl::StatusOr<protocol::Place> PlaceForRun(IsolatedProcess& process);
  void Accept(const protocol::SharedResult& result);

  // Does nothing unless a run has been accepted since the last call, or since Forget. If the
  // child has spoilt them, it fails until Forget.
  absl::Status SaveTo(ModelState& state);
  void Forget();
  // Saves to `state`, and gives that to the child.
  absl::Status Send(IsolatedProcess& process, ModelState& state);

 private:
  std::array<std::shared_ptr<SharedMemory>, 2> blocks_;
  size_t next_ = 0;
  size_t last_bytes_ = 0;
  std::optional<std::string_view> unsaved_;  // In a block, or in `outsized_`.
  std::string outsized_;
  std::string unsaved_tables_;
};

}  // namespace gearbox
