// The part of RunnerCore that picks the settings to run under, and changes them.

#include <utility>

#include "acceleration/policy/changes.h"
#include "acceleration/runner_core.h"
#include "acceleration/updates/revision.h"
#include "base/mapped_file.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

// Such settings would be stored, and leave every later launch on the fallbacks.
absl::Status CheckSomePluginIsLinked(const Settings& settings, const PluginRegistry& registry) {
  absl::Status first_missing;
  for (const Candidate& candidate : NamedCandidates(settings)) {
    absl::Status linked = CheckLinked(candidate, registry);
    if (linked.ok() || (candidate.is_default && settings.policy() == nullptr)) {
      return absl::OkStatus();
    }
    first_missing.Update(At(candidate.name, linked));
  }
  return At("this program has none of the candidates", first_missing);
}

// A shortage of memory or storage may be over by the next try.
bool IsToBlame(const absl::Status& fault) {
  return !fault.ok() && !absl::IsResourceExhausted(fault);
}

}  // namespace

RunnerCore::Launch::Launch(std::unique_ptr<LaunchContext> started,
                           const ValidationOptions& validation, const std::string& signature,
                           LocalModel& model)
    : context(std::move(started)),
      validator(*context, validation, signature),
      executor(CandidateChain(*context, validator, model)) {}

absl::Status RunnerCore::Launch::TakeFault() const {
  return trial == nullptr ? absl::OkStatus() : trial->TakeFault(executor.IsLeftOnCpu());
}

absl::StatusOr<std::unique_ptr<RunnerCore::Launch>> RunnerCore::StartLaunch(
    const Settings& settings, const std::shared_ptr<UpdateTrial>& trial) {
  const bool is_first = launch_ == nullptr;
  // Other settings may put the unit in an arm whose model it cannot change to. So that this sets no
  // arm apart, it then takes no part in experiments on variants until it opens again.
  offers_variants_ =
      is_first ||
      (offers_variants_ && settings.flatbuffer() == launch_->context->settings().flatbuffer());
  ServiceOptions options = static_cast<const ServiceOptions&>(options_);
  if (!follows_power_state_ && TestsPowerState(settings)) {
    power_state_ = power_hysteresis_.Filter(ReadPowerState(), Clock::now());
  }
  options.attributes = AttributesNow();
  if (trial != nullptr) {
    options.on_event = [trial, &listener = options_.on_event](const Event& event) {
      trial->Observe(event);
      if (listener) listener(event);
    };
  }
  GEARBOX_ASSIGN_OR_RETURN(std::unique_ptr<LaunchContext> context,
                           LaunchContext::Start(
                               settings, options, [this] { return instance_->Describe(); },
                               /*enrols=*/true, this));
  if (trial != nullptr && trial->Begin(settings, context->decision())) {
    // The context's listener keeps the trial.
    context->set_update_of([&of = *trial](const std::string& name) { return of.IdFor(name); });
  }
  context->log().EditRecord([&](DecisionRecord& record) {
    record.revision = RevisionOf(settings);
    record.is_update = &settings != &shipped_;
  });
  // A driver may take long.
  for (const Candidate& candidate : context->decision().candidates) {
    if (!context->IsBuiltInCpu(candidate)) MappedFile::LateListening::End();
  }
  auto launch = std::make_unique<Launch>(
      std::move(context),
      loaded_.has_own_interface ? validation_without_samples_ : options_.validation,
      options_.signature, *instance_);
  launch->trial = trial;
  launch->is_shipped = &settings == &shipped_;
  std::unique_lock running(running_);
  const Layout layout = is_first ? instance_->layout() : instance_->bound_layout();
  running.unlock();
  absl::Status started = launch->executor.Start(layout, /*may_start_instantly=*/is_first);
  if (started.ok()) return launch;
  if (!is_first || variant.empty()) return started;
  launch.reset();
  has_variant_failed_ = true;
  GEARBOX_RETURN_IF_ERROR(UseVariant(""));
  absl::StatusOr<std::unique_ptr<Launch>> without = StartLaunch(settings, trial);
  has_variant_failed_ = false;
  if (without.ok()) {
    (*without)->context->log().Warn(
        absl::StrCat("the model's variant failed: ", started.message()));
  }
  return without;
}

absl::Status RunnerCore::Install(std::shared_ptr<Launch> launch) {
  // It is released before the launch that is replaced is torn down.
  const std::lock_guard running(running_);
  if (launch_ != nullptr) GEARBOX_RETURN_IF_ERROR(launch_->executor.SaveState());
  GEARBOX_RETURN_IF_ERROR(launch->executor.TakeOver());
  {
    const std::lock_guard lock(changing_over_);
    launch_.swap(launch);
  }
  follows_power_state_ = TestsPowerState(launch_->context->settings());
  return absl::OkStatus();
}

absl::Status RunnerCore::ChangeOver(const Settings& settings,
                                    const std::shared_ptr<UpdateTrial>& trial) {
  GEARBOX_ASSIGN_OR_RETURN(std::shared_ptr<Launch> launch, StartLaunch(settings, trial));
  GEARBOX_RETURN_IF_ERROR(launch->TakeFault());
  GEARBOX_RETURN_IF_ERROR(Install(std::move(launch)));
  choose_again_at_ = &settings == &shipped_ ? kNeverExpires : ExpiryOf(settings);
  return absl::OkStatus();
}

absl::Status RunnerCore::UseStoredSettings() {
  const UpdateStore::Choice choice = updates_.Choose();
  const std::vector<Settings>& updates = choice.updates;
  absl::Status status, fault;
  for (size_t i = 0; i <= updates.size(); ++i) {
    status =
        ChangeOver(i < updates.size() ? updates[i] : shipped_, i == 0 ? choice.trial : nullptr);
    if (status.ok()) break;
    fault.Update(status);
  }
  if (!status.ok()) {
    // With nothing to go back to, a faulty update is better than none.
    if (choice.trial == nullptr || !ChangeOver(updates[0], nullptr).ok()) return status;
  } else if (choice.trial != nullptr && IsToBlame(fault)) {
    updates_.RollBack(updates[0], fault.message());
  } else if (!fault.ok()) {
    launch_->context->log().Warn(
        absl::StrCat("the stored replacement of the settings is unusable: ", fault.message()));
  }
  TellOfUpdates();
  return absl::OkStatus();
}

void RunnerCore::ChooseAgainIfDue() {
  const int64_t due = choose_again_at_.load(std::memory_order_relaxed);
  if (due == kNeverExpires || due > updates_.Now()) return;
  // A run never waits for a replacement that another thread is setting up.
  const std::unique_lock one_at_a_time(replacing_, std::try_to_lock);
  if (!one_at_a_time || choose_again_at_ != due) return;
  choose_again_at_ = kNeverExpires;
  if (const absl::Status status = UseStoredSettings(); !status.ok()) {
    TellOfUpdates();
    launch_->context->log().Warn(absl::StrCat("the update stays in use: ", status.message()));
  }
}

void RunnerCore::ReviewTrial() {
  if (launch_->trial == nullptr) return;
  // While a replacement is under way, the store may not hold this launch's update yet. A later
  // call finds the fault.
  const std::unique_lock one_at_a_time(replacing_, std::try_to_lock);
  const absl::Status fault = one_at_a_time ? launch_->TakeFault() : absl::OkStatus();
  if (fault.ok()) return;
  updates_.RollBack(launch_->context->settings(), fault.message());
  TellOfUpdates();
  choose_again_at_ = INT64_MIN;
}

void RunnerCore::TellOfUpdates() {
  for (const Event& event : updates_.TakeEvents()) launch_->context->log().Emit(event);
}

absl::Status RunnerCore::Replace(const Settings& settings) {
  using State = UpdateStore::State;
  GEARBOX_ASSIGN_OR_RETURN(const UpdateStore::Admission admission, updates_.Admit(settings));
  if (!admission.is_in_rollout) {
    return absl::FailedPreconditionError("the update's rollout does not include this device");
  }
  GEARBOX_RETURN_IF_ERROR(CheckSomePluginIsLinked(settings, *options_.registry));
  // An app that polls offers the same revision again and again.
  if (!admission.is_held || RevisionOf(launch_->context->settings()) != RevisionOf(settings)) {
    absl::Status fault = ChangeOver(settings, admission.trial);
    if (admission.trial != nullptr && IsToBlame(fault)) {
      updates_.Put(settings, State::kRolledBack, fault.message()).IgnoreError();
    }
    GEARBOX_RETURN_IF_ERROR(fault);
  }
  const absl::Status stored =
      updates_.Put(settings, admission.trial != nullptr ? State::kOnTrial : State::kGood);
  if (!stored.ok()) {
    launch_->context->log().Warn(
        absl::StrCat("the new settings will not last past this launch: ", stored.message()));
  }
  return absl::OkStatus();
}

absl::Status RunnerCore::ReplaceSettings(const Settings& settings) {
  GEARBOX_RETURN_IF_ERROR(CheckFork());
  const std::lock_guard one_at_a_time(replacing_);
  absl::Status status = Replace(settings);
  TellOfUpdates();
  return status;
}

}  // namespace gearbox
