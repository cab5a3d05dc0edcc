#include "bindings/litert/session.h"

#include <utility>

#include "base/status_macros.h"
#include "bindings/litert/host_graph.h"
#include "schema/policy_generated.h"

namespace gearbox::litert {
namespace {

void WarnOfWhatNeedsTheRuntime(Supervisor& supervisor) {
  const auto warn_if = [&supervisor](bool is_asked_for, const char* feature) {
    if (is_asked_for)
      supervisor.Warn(absl::StrCat(feature, " needs Gearbox's own runtime, and is ignored"));
  };
  if (const tflite::ComputeSettings* compute = supervisor.settings().compute_settings()) {
    warn_if(compute->settings_to_test_locally() != nullptr, "testing settings locally");
  }
  if (const schema::Policy* policy = supervisor.settings().policy()) {
    warn_if(policy->validation() != nullptr, "validation");
    warn_if(policy->guard() != nullptr, "the guard");
    warn_if(policy->selection() == schema::Selection_FASTEST, "FASTEST");
    warn_if(policy->startup() == schema::Startup_INSTANT, "INSTANT");
  }
}

}  // namespace

absl::StatusOr<std::shared_ptr<Session>> Session::Start(Host& host, const Settings& settings,
                                                        const ServiceOptions& options) {
  auto self = std::make_shared<Session>();
  GEARBOX_ASSIGN_OR_RETURN(
      self->supervisor_,
      Supervisor::Start(settings, options, [&] { return DescribeModel(host); }, /*enrols=*/true));
  WarnOfWhatNeedsTheRuntime(*self->supervisor_);
  for (const Candidate& candidate : self->supervisor_->decision().candidates) {
    self->steps_.push_back({&candidate, /*is_for_leftovers=*/false});
    if (candidate.for_leftovers != nullptr) {
      self->steps_.push_back({candidate.for_leftovers.get(), /*is_for_leftovers=*/true});
    }
  }
  return self;
}

std::shared_ptr<BackEnd> Session::BackEndAt(size_t position) {
  Step& step = steps_[position];
  if (step.back_end != nullptr || step.has_failed) return step.back_end;
  absl::StatusOr<std::shared_ptr<BackEnd>> made = BackEnd::Create(*supervisor_, *step.candidate);
  if (made.ok()) return step.back_end = *std::move(made);
  Fail(position,
       absl::IsUnavailable(made.status()) ? Outcome::kUnavailable : Outcome::kCompilationError,
       made.status());
  return nullptr;
}

void Session::Fail(size_t position, Outcome outcome, const absl::Status& cause) {
  Step& step = steps_[position];
  step.has_failed = true;
  step.back_end.reset();
  if (step.is_for_leftovers && outcome != Outcome::kExecutionError) {
    supervisor_->Warn(absl::StrCat(step.candidate->name, " is left out: ", cause.message()));
    return;
  }
  supervisor_->OnFailed(*step.candidate, outcome, std::string(cause.message()));
  const bool may_go_on = outcome == Outcome::kExecutionError
                             ? supervisor_->decision().fall_back_on_execution_error
                             : supervisor_->MayPassOver(*step.candidate, outcome);
  if (!may_go_on) GiveUp().IgnoreError();
}

void Session::Select(size_t position, const std::string& remark) {
  const Step& step = steps_[position];
  if (step.is_for_leftovers || std::exchange(selected_, step.candidate) == step.candidate) return;
  supervisor_->OnSelected(*step.candidate, remark);
}

absl::Status Session::PassOverIdle() {
  for (size_t position = 0; position < steps_.size(); ++position) {
    const Step& step = steps_[position];
    if (step.is_for_leftovers || step.has_failed) continue;
    if (step.has_taken_nodes || step.candidate->is_cpu()) {
      Select(position, "");
      return absl::OkStatus();
    }
    Fail(position, Outcome::kNoNodes, Invalid("it took no node of the graph"));
  }
  return GiveUp();
}

absl::Status Session::GiveUp() {
  if (dead_end_.ok()) dead_end_ = supervisor_->TakeFailure();
  return dead_end_;
}

}  // namespace gearbox::litert
