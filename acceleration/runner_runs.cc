// The part of RunnerCore that makes a run: on which thread, and until when.

#include <utility>

#include "acceleration/runner_core.h"
#include "base/status_macros.h"

namespace gearbox {

absl::Status RunnerCore::Run(IoBindings& entry, const RunOptions* options) {
  const uint32_t cancellations = stop_.cancellations();
  GEARBOX_RETURN_IF_ERROR(AwaitTurn());
  return RunNow(entry, /*must_be_stoppable=*/options != nullptr, cancellations,
                options != nullptr ? options->deadline : Clock::time_point::max());
}

absl::Status RunnerCore::RunAsync(IoBindings& entry, std::function<void(absl::Status)> done,
                                  const RunOptions& options) {
  if (!done) return Invalid("the callback is empty");
  const uint32_t cancellations = stop_.cancellations();
  GEARBOX_RETURN_IF_ERROR(AwaitTurn());
  if (async_ == nullptr) async_ = std::make_unique<AsyncWorker>();
  const auto run = [this, &entry, cancellations, deadline = options.deadline] {
    return RunNow(entry, /*must_be_stoppable=*/true, cancellations, deadline);
  };
  return async_->Start(run, std::move(done));
}

void RunnerCore::EndAsyncRuns() {
  if (async_ == nullptr) return;
  // In this order, so that a callback cannot ask for a run that outlasts the cancellation.
  async_->Close();
  Cancel();
  async_->Wait();
}

absl::Status RunnerCore::StopError() const {
  return stop_.IsCancelled() ? absl::CancelledError("the run was cancelled")
                             : absl::DeadlineExceededError("the run passed its deadline");
}

absl::Status RunnerCore::RunNow(IoBindings& entry, bool must_be_stoppable, uint32_t cancellations,
                                Clock::time_point deadline) {
  ChooseAgainIfDue();
  if (follows_power_state_.load(std::memory_order_relaxed)) FollowPowerStateIfDue();
  const std::lock_guard lock(running_);
  GEARBOX_RETURN_IF_ERROR(AllocateLocked(entry));
  GEARBOX_RETURN_IF_ERROR(entry.CheckBuffersBeforeRun());
  // Stopping half way needs a copy of the state to go back to, which a plain run does not pay for.
  const bool has_state = instance_->has_state();
  if (has_state && must_be_stoppable) GEARBOX_RETURN_IF_ERROR(launch_->executor.SaveStateForUndo());
  if (!has_state || must_be_stoppable) stop_.Arm(cancellations, deadline);
  absl::Status status = stop_.IsRequested() ? StopError() : RunLocked(entry);
  stop_.Disarm();
  return status;
}

absl::Status RunnerCore::RunLocked(IoBindings& entry) {
  const Clock::time_point start = hints_ != nullptr ? Clock::now() : Clock::time_point();
  absl::Status status = launch_->executor.Run();
  if (StateCarrier* carrier = instance_->carrier()) carrier->EndRun(status.ok());
  if (hints_ != nullptr) hints_->Report(Clock::now() - start);
  if (absl::IsCancelled(status)) {
    if (instance_->has_state()) launch_->executor.RestoreState();
    return StopError();
  }
  // A run that no candidate takes is the app's mistake.
  if (!status.ok()) return status;
  ReviewTrial();
  return entry.CheckBuffersAfterRun();
}

}  // namespace gearbox
