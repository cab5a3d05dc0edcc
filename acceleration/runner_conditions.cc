// The part of RunnerCore that decides again when attributes, the temperature or the power supply
// change. It uses the same change of launch as replacing the settings, and stores nothing.
//
// No thread waits for the sensors. A run that finds the last reading old starts one, which reads
// them and does any setting up, so an idle runner never wakes the device.

#include <utility>

#include "acceleration/policy/changes.h"
#include "acceleration/runner_core.h"
#include "base/status_macros.h"
#include "configuration/variables.h"

namespace gearbox {

std::map<std::string, std::string> RunnerCore::AttributesNow() const {
  std::map<std::string, std::string> attributes = attributes_;
  if (!options_.model_name.empty()) attributes.emplace(kModelName, options_.model_name);
  for (const auto& [variable, value] : power_state_) {
    if (options_.device_facts.count(variable) == 0) attributes.emplace(variable, value);
  }
  return attributes;
}

absl::Status RunnerCore::DecideAgain() {
  const LaunchContext& context = *launch_->context;
  if (DecidesAlike(context.settings(), context.FactsWith(context.options().attributes),
                   context.FactsWith(AttributesNow()))) {
    return absl::OkStatus();
  }
  // Copies, since the launch is about to go. A fault of an update on trial stays with its trial.
  const Settings update = context.settings();
  const std::shared_ptr<UpdateTrial> trial = launch_->trial;
  GEARBOX_ASSIGN_OR_RETURN(std::shared_ptr<Launch> launch,
                           StartLaunch(launch_->is_shipped ? shipped_ : update, trial));
  return Install(std::move(launch));
}

absl::Status RunnerCore::UpdateAttributes(const std::map<std::string, std::string>& changes) {
  GEARBOX_RETURN_IF_ERROR(CheckFork());
  const std::lock_guard one_at_a_time(replacing_);
  for (const auto& [name, value] : changes) {
    attributes_[name] = value;
    if (value.empty()) attributes_.erase(name);
  }
  return DecideAgain();
}

DeviceFacts RunnerCore::ReadPowerState() const {
  DeviceFacts reading = PowerFacts(System::Real());
  if (!options_.read_power_state) return reading;
  for (const auto& [variable, value] : options_.read_power_state()) {
    if (IsPowerVariable(variable)) reading[variable] = value;
  }
  return reading;
}

void RunnerCore::FollowPowerState() {
  DeviceFacts state = ReadPowerState();
  const std::lock_guard one_at_a_time(replacing_);
  state = power_hysteresis_.Filter(std::move(state), Clock::now());
  if (state == power_state_) return;
  power_state_ = std::move(state);
  if (const absl::Status status = DecideAgain(); !status.ok()) {
    launch_->context->log().Warn(
        absl::StrCat("the temperature or the power supply has changed, but the candidate stays: ",
                     status.message()));
  }
}

void RunnerCore::FollowPowerStateIfDue() {
  const Clock::time_point now = Clock::now();
  const auto age =
      std::chrono::duration_cast<std::chrono::milliseconds>(now - power_state_read_at_);
  if (age < options_.power_state_period || is_reading_power_state_) return;
  power_state_read_at_ = now;
  is_reading_power_state_ = true;
  const auto follow = [this] {
    FollowPowerState();
    is_reading_power_state_ = false;
  };
  if (!power_thread_.Start(follow, Thread::kDriverStackBytes)) is_reading_power_state_ = false;
}

}  // namespace gearbox
