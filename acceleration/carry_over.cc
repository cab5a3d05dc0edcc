// The calls that carry outputs over to inputs. They are apart from the rest of Runner so that only
// an app which makes them links CarriedState.

#include "acceleration/execution/carried_state.h"
#include "acceleration/runner_core.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

CarriedState& CarriedStateOf(LocalModel& model) {
  if (model.carrier() == nullptr) model.SetCarrier(std::make_unique<CarriedState>(model.parts()));
  return static_cast<CarriedState&>(*model.carrier());
}

}  // namespace

absl::Status RunnerCore::CarryOver(IoBindings& from, size_t output, IoBindings& to, size_t input) {
  GEARBOX_RETURN_IF_ERROR(AwaitTurn());
  const std::lock_guard lock(running_);
  return CarriedStateOf(*instance_).Carry(from, output, to, input);
}

absl::StatusOr<size_t> RunnerCore::CarryOverByName() {
  GEARBOX_RETURN_IF_ERROR(AwaitTurn());
  const std::lock_guard lock(running_);
  CarriedState& state = CarriedStateOf(*instance_);
  GEARBOX_ASSIGN_OR_RETURN(const size_t count, state.FindNamedStates());
  for (IoBindings& entry : instance_->entries()) GEARBOX_RETURN_IF_ERROR(state.OnEntryAdded(entry));
  return count;
}

absl::Status Entry::CarryOver(size_t output, Entry& to, size_t input) {
  if (&to.core_ != &core_) return Invalid("an output cannot be carried over to another runner");
  return core_.CarryOver(bindings_, output, to.bindings_, input);
}

absl::Status Entry::CarryOver(std::string_view output, Entry& to, std::string_view input) {
  const auto& outputs = bindings_.entry().output_positions;
  const auto& inputs = to.bindings_.entry().input_positions;
  const auto source = outputs.find(output);
  const auto target = inputs.find(input);
  if (source == outputs.end()) return Invalid("no output is named '", output, "'");
  if (target == inputs.end()) return Invalid("no input is named '", input, "'");
  return CarryOver(source->second, to, target->second);
}

absl::StatusOr<size_t> Runner::CarryOverByName() { return core_.CarryOverByName(); }

}  // namespace gearbox
