#include "runtime/core/state_snapshot.h"

#include <algorithm>

#include "base/status_macros.h"

namespace gearbox::core {
namespace {

// Assigning a whole map would rebuild its values, and so allocate.
template <typename Map>
void AssignInPlace(const Map& from, Map& to) {
  const auto same_key = [](const auto& a, const auto& b) { return a.first == b.first; };
  if (!std::equal(from.begin(), from.end(), to.begin(), to.end(), same_key)) {
    to = from;
    return;
  }
  auto target = to.begin();
  for (const auto& [key, value] : from) (target++)->second = value;
}

}  // namespace

StateSnapshot::StateSnapshot(Program& program) {
  for (int position = 0; position < program.subgraph_count(); ++position) {
    const TensorTable& tensors = program.subgraph(position)->tensors();
    for (int index = 0; index < tensors.size(); ++index) {
      if (tensors[index].is_variable) tensors_.push_back({position, index});
    }
  }
}

void StateSnapshot::AddInputs(Program& program) {
  for (const int input : program.primary().graph().inputs) tensors_.push_back({0, input});
}

absl::Status StateSnapshot::Save(Program& program) {
  for (SavedTensor& saved : tensors_) {
    TensorTable& tensors = program.subgraph(saved.subgraph)->tensors();
    GEARBOX_RETURN_IF_ERROR(tensors.CopyFromBufferHandleIfStale(saved.index));
    const TfLiteTensor& tensor = tensors[saved.index];
    saved.bytes.assign(tensor.data.raw,
                       tensor.data.raw + (tensor.data.raw == nullptr ? 0 : tensor.bytes));
    saved.dims.assign(AsSpan(tensor.dims).begin(), AsSpan(tensor.dims).end());
  }
  const Resources& now = program.resources;
  AssignInPlace(now.variable_keys, resources_.variable_keys);
  AssignInPlace(now.variables, resources_.variables);
  AssignInPlace(now.hash_tables, resources_.hash_tables);
  resources_.variable_bytes = now.variable_bytes;
  if (resources_.initializers_run != now.initializers_run) {
    resources_.initializers_run = now.initializers_run;
  }
  return absl::OkStatus();
}

void StateSnapshot::Clear() {
  for (SavedTensor& saved : tensors_) saved.bytes.clear();
  resources_ = {};
}

void StateSnapshot::ForgetVariables(int subgraph_index) {
  for (SavedTensor& saved : tensors_) {
    if (saved.subgraph == subgraph_index) saved.bytes.clear();
  }
}

void StateSnapshot::Restore(Program& program) const {
  for (const SavedTensor& saved : tensors_) {
    Subgraph& subgraph = *program.subgraph(saved.subgraph);
    // A recurrent op that is prepared during a run may have yet to fit its state to the batch.
    if (const TfLiteTensor& now = subgraph.tensors()[saved.index];
        now.is_variable && now.allocation_type == kTfLiteArenaRwPersistent &&
        !saved.bytes.empty() && now.bytes != saved.bytes.size() &&
        std::count(subgraph.graph().inputs.begin(), subgraph.graph().inputs.end(), saved.index) ==
            0 &&
        subgraph.ResizeInput(saved.index, saved.dims).ok()) {
      subgraph.Allocate().IgnoreError();
    }
    // A subgraph that control flow calls may get its memory only during a run.
    if (!saved.bytes.empty() && subgraph.tensors()[saved.index].data.raw == nullptr) {
      subgraph.Allocate().IgnoreError();
    }
    TfLiteTensor& tensor = subgraph.tensors()[saved.index];
    tensor.data_is_stale = false;
    if (tensor.data.raw != nullptr && tensor.bytes == saved.bytes.size()) {
      std::copy(saved.bytes.begin(), saved.bytes.end(), tensor.data.raw);
    } else if (tensor.is_variable) {
      subgraph.tensors().ResetVariable(saved.index);
    }
  }
  program.resources = resources_;
}

}  // namespace gearbox::core
