#include "acceleration/isolation/child_state.h"

#include <utility>

#include "base/status_macros.h"

namespace gearbox {

absl::StatusOr<protocol::Place> ChildState::PlaceForRun(IsolatedProcess& process) {
  std::shared_ptr<SharedMemory>& block = blocks_[next_];
  if (block == nullptr || block->size() < last_bytes_) {
    // Variables may grow at each run, and room that is not used costs nothing.
    GEARBOX_ASSIGN_OR_RETURN(block, SharedMemory::Create(last_bytes_ + last_bytes_ / 2));
  }
  GEARBOX_ASSIGN_OR_RETURN(const int number, process.Map(block, SharedMemory::Access::kWritable));
  return protocol::Place{number, 0, block->size()};
}

void ChildState::Accept(const protocol::SharedResult& result) {
  const protocol::Value& variables = result.variables;
  std::string(variables.data.value_or("")).swap(outsized_);
  unsaved_ = variables.data ? outsized_ : std::string_view(blocks_[next_]->data(), variables.bytes);
  last_bytes_ = unsaved_->size();
  next_ = 1 - next_;
  if (!result.tables.empty()) unsaved_tables_ = result.tables;
}

absl::Status ChildState::SaveTo(ModelState& state) {
  if (unsaved_ && !state.Decode(*unsaved_, unsaved_tables_)) {
    return Invalid("the model's variables are lost until ResetState: its process spoilt them");
  }
  Forget();
  return absl::OkStatus();
}

void ChildState::Forget() {
  unsaved_.reset();
  unsaved_tables_.clear();
}

absl::Status ChildState::Send(IsolatedProcess& process, ModelState& state) {
  GEARBOX_RETURN_IF_ERROR(SaveTo(state));
  wire::Writer out;
  state.EncodeVariables(out);
  const std::string body = wire::Encode(out.Take(), state.EncodeTables());
  return process.Call(protocol::Request::Kind::kRestoreState, body).status();
}

}  // namespace gearbox
