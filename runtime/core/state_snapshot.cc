#include "runtime/core/state_snapshot.h"

#include <algorithm>

#include "base/status_macros.h"

namespace gearbox::core {

absl::StatusOr<StateSnapshot> StateSnapshot::Take(Program& program) {
  StateSnapshot snapshot;
  for (const int input : program.primary().graph().inputs) {
    GEARBOX_RETURN_IF_ERROR(snapshot.Save(program.primary(), input));
  }
  for (int position = 0; position < program.subgraph_count(); ++position) {
    Subgraph& subgraph = *program.subgraph(position);
    for (int index = 0; index < subgraph.tensors().size(); ++index) {
      if (!subgraph.tensors()[index].is_variable) continue;
      GEARBOX_RETURN_IF_ERROR(snapshot.Save(subgraph, index));
    }
  }
  snapshot.resources_ = program.resources;
  return snapshot;
}

absl::Status StateSnapshot::Save(Subgraph& subgraph, int index) {
  GEARBOX_RETURN_IF_ERROR(subgraph.tensors().CopyFromBufferHandleIfStale(index));
  const TfLiteTensor& tensor = subgraph.tensors()[index];
  const size_t size = tensor.data.raw == nullptr ? 0 : tensor.bytes;
  tensors_.push_back({subgraph.index(), index, {tensor.data.raw, tensor.data.raw + size}});
  return absl::OkStatus();
}

void StateSnapshot::Restore(Program& program) const {
  for (const SavedTensor& saved : tensors_) {
    TensorTable& tensors = program.subgraph(saved.subgraph)->tensors();
    TfLiteTensor& tensor = tensors[saved.index];
    if (tensor.data.raw != nullptr && tensor.bytes == saved.bytes.size()) {
      std::copy(saved.bytes.begin(), saved.bytes.end(), tensor.data.raw);
    } else if (tensor.is_variable) {
      // Its subgraph was first allocated during the run.
      tensors.ResetVariable(saved.index);
    }
  }
  program.resources = resources_;
}

}  // namespace gearbox::core
