#include "runtime/model_state.h"

#include "runtime/core/state_snapshot.h"

namespace gearbox {

ModelState::ModelState(const tflite::Interpreter& interpreter)
    : snapshot_(std::make_unique<core::StateSnapshot>(*interpreter.program_)) {}

ModelState::ModelState(const ModelState& other)
    : snapshot_(std::make_unique<core::StateSnapshot>(*other.snapshot_)) {}

ModelState& ModelState::operator=(const ModelState& other) {
  if (this != &other) *snapshot_ = *other.snapshot_;
  return *this;
}

ModelState::~ModelState() = default;

absl::Status ModelState::Save(const tflite::Interpreter& interpreter) {
  return snapshot_->Save(*interpreter.program_);
}

bool ModelState::has_variable_tensors() const { return snapshot_->has_tensors(); }

void ModelState::Clear() { snapshot_->Clear(); }

void ModelState::ResetVariables(int subgraph_index) { snapshot_->ForgetVariables(subgraph_index); }

void ModelState::Restore(tflite::Interpreter& interpreter) const {
  snapshot_->Restore(*interpreter.program_);
}

}  // namespace gearbox
