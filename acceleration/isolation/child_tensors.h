#pragma once

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "acceleration/isolation/isolated_process.h"
#include "acceleration/isolation/shared_protocol.h"

namespace gearbox {

// Takes one entry point's inputs to a child, and its outputs back. Those that are in shared memory
// stay where they are.
class ChildTensors {
 public:
  // Fills in the tensors of `run`. A cache whose input and output show one memory gets one place.
  absl::Status Place(IsolatedProcess& process, const IoBindings& bindings,
                     absl::Span<const CacheUpdate> cache_updates, protocol::SharedRun& run);
  absl::Status TakeOutputs(IoBindings& bindings, const protocol::SharedResult& result);
  // As IoBindings::KeepVariableInputs.
  static absl::Status KeepVariableInputs(IoBindings& bindings,
                                         const protocol::SharedResult& result);

 private:
  struct Port {
    // Chooses the block and the place in it for this run.
    absl::Status Locate(const IoTensor& tensor);
    absl::StatusOr<protocol::Place> Map(IsolatedProcess& process,
                                        SharedMemory::Access access) const;

    std::shared_ptr<SharedMemory> stand_in;
    // From Place until TakeOutputs, so that the app can free a buffer after its run.
    std::shared_ptr<SharedMemory> block;
    char* data = nullptr;
    size_t room = 0;
    const Port* same_as = nullptr;  // For a cache's input: its output.
  };

  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

}  // namespace gearbox
