#include "acceleration/running/shifter.h"

#include <algorithm>
#include <utility>

#include "acceleration/running/checkers.h"
#include "base/status_macros.h"
#include "configuration/checks.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

bool StartsAtOnce(const Candidate& candidate) {
  return candidate.is_cpu() || candidate.plugin.value_or("") == "XNNPackPlugin";
}

bool IsWorthHurrying(const Settings& settings, const Decision& decision) {
  const schema::Policy* policy = settings.policy();
  if (policy == nullptr || policy->startup() != schema::Startup_INSTANT) return false;
  return policy->validation() != nullptr || policy->selection() == schema::Selection_FASTEST ||
         (!decision.candidates.empty() && !StartsAtOnce(decision.candidates.front()));
}

}  // namespace

Layout Workspace::LayoutFor(const Ports* first) const {
  Layout layout;
  if (first != nullptr) layout.push_back({first->entry(), first->shapes()});
  for (const Ports* ports : in_use) {
    const auto same_subgraph = [ports](const EntryShapes& other) {
      return other.entry.subgraph_index == ports->entry().subgraph_index;
    };
    if (std::none_of(layout.begin(), layout.end(), same_subgraph)) {
      layout.push_back({ports->entry(), *ports->fitted_shapes()});
    }
  }
  return layout;
}

Shifter::Shifter(std::unique_ptr<Supervisor> supervisor, EngineParts parts,
                 const ValidationOptions& validation, Workspace& workspace)
    : supervisor_(std::move(supervisor)),
      parts_(std::move(parts)),
      validation_(validation),
      workspace_(workspace) {
  parts_.plugin_context = supervisor_->ContextFor(std::move(parts_.plugin_context));
  parts_.plugin_context.model = {parts_.model->bytes(), supervisor_->record().model_fingerprint};
}

// Starting.

absl::Status Shifter::Start(const Layout& layout, bool may_hurry, std::unique_ptr<Engine> spare) {
  const Decision& decision = supervisor_->decision();
  std::unique_ptr<LinkedValidator> validator;
  if (const Checkers* checkers = linked_checkers) {
    validator = checkers->new_validator(*supervisor_, parts_, validation_, layout.front().entry,
                                        layout.front().shapes);
  } else if (AsksForChecks(supervisor_->settings())) {
    return Unavailable(
        "these settings validate, time or guard their candidates, which this program ",
        "does not link: call gearbox::EnableValidation() first");
  }
  if (may_hurry && IsWorthHurrying(supervisor_->settings(), decision)) {
    ladder_ = StandIns(validator.get());
    rung_ = ladder_->SetUp(0, layout, /*past_failures=*/true, std::exchange(spare, nullptr));
  }
  auto full =
      std::make_unique<Ladder>(*supervisor_, parts_, decision.candidates, std::move(validator));
  if (rung_ != nullptr) {
    awaited_ladder_ = std::move(full);
    return absl::OkStatus();
  }
  ladder_ = std::move(full);
  ladder_->Rank();
  rung_ = ladder_->SetUp(0, layout, /*past_failures=*/false, std::move(spare));
  return rung_ != nullptr ? absl::OkStatus() : supervisor_->TakeFailure();
}

std::unique_ptr<Ladder> Shifter::StandIns(LinkedValidator* validator) const {
  std::vector<Candidate> quick;
  for (const Candidate& candidate : supervisor_->decision().candidates) {
    if (!StartsAtOnce(candidate)) continue;
    const std::optional<Verdict> known =
        candidate.is_cpu() || validator == nullptr ? std::nullopt : validator->Recall(candidate);
    if (!known || known->outcome == Outcome::kOk) quick.push_back(candidate);
  }
  return std::make_unique<Ladder>(*supervisor_, parts_, std::move(quick), nullptr);
}

absl::Status Shifter::TakeOver() {
  Ports* const first = workspace_.in_use.empty() ? &workspace_.entries.front() : nullptr;
  const Layout layout = workspace_.LayoutFor(first);
  // The app may have resized since Start.
  if (const std::optional<Attempt> failure = rung_->Allocate(layout)) {
    OnFailed(*failure);
    return supervisor_->TakeFailure();
  }
  GEARBOX_RETURN_IF_ERROR(Install(first));
  if (awaited_ladder_ != nullptr) {
    background_ = std::make_unique<BackgroundStart>(*awaited_ladder_, layout);
  }
  return absl::OkStatus();
}

absl::Status Shifter::SaveState() {
  if (rung_ == nullptr) return absl::OkStatus();
  const CrashMarker::Scope scope = rung_->marker->Enter(Stage::kRun);
  return At("the model's variables are lost until ResetState",
            workspace_.state.Save(rung_->engine->interpreter()));
}

// Shifting.

absl::Status Shifter::Settle() {
  if (background_ == nullptr) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(SaveState());
  // The stand-in goes whatever the result, since it may itself have failed validation.
  DropEngine();
  rung_ = std::exchange(background_, nullptr)->Take();
  ladder_ = std::move(awaited_ladder_);
  position_ = rung_ == nullptr ? 0 : rung_->position;
  if (rung_ == nullptr) return absl::OkStatus();
  // Meanwhile the guard may have condemned this same candidate, or the app may have resized.
  std::optional<Attempt> failure = supervisor_->NewQuarantine(rung_->candidate);
  if (!failure) failure = rung_->Allocate(workspace_.LayoutFor(nullptr));
  if (!failure) return Install(nullptr);
  OnFailed(*failure);
  ++position_;
  DropEngine();
  return absl::OkStatus();
}

bool Shifter::ShiftTo(size_t position, Ports& ports, bool past_failures) {
  DropEngine();
  rung_ = ladder_->SetUp(position, workspace_.LayoutFor(&ports), past_failures);
  if (rung_ == nullptr) return false;
  const absl::Status status = Install(&ports);
  if (status.ok()) return true;
  OnFailed({"", Outcome::kCompilationError, std::string(status.message())});
  DropEngine();
  return false;
}

void Shifter::DropEngine() {
  guard_.reset();
  rung_.reset();
}

absl::Status Shifter::Install(Ports* first) {
  position_ = rung_->position;
  {
    // This may prepare a subgraph that control flow calls.
    const CrashMarker::Scope scope = rung_->marker->Enter(Stage::kSetUp);
    workspace_.state.Restore(rung_->engine->interpreter());
  }
  if (const Checkers* checkers = linked_checkers) {
    guard_ = checkers->new_guard(*supervisor_, parts_, validation_, rung_->candidate);
  }
  // The others are fitted when they are next used.
  for (Ports& ports : workspace_.entries) ports.Unfit();
  absl::Status status = FitPorts(first);
  supervisor_->OnSelected(rung_->candidate, rung_->engine->IsIdle() ? kTookNoNode : "");
  return status;
}

absl::Status Shifter::FitPorts(Ports* first) {
  const Engine& engine = *rung_->engine;
  supervisor_->EditRecord([&engine](DecisionRecord& record) {
    Placement placement = engine.placement();
    record.total_nodes = placement.total_nodes;
    record.delegated_nodes = placement.delegated_nodes;
    record.default_delegate_nodes = engine.CountLeftoversDelegated();
    record.partitions = std::move(placement.partitions);
  });
  if (first == nullptr) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(first->Fit(engine));
  std::vector<const Ports*>& in_use = workspace_.in_use;
  in_use.erase(std::remove(in_use.begin(), in_use.end(), first), in_use.end());
  in_use.insert(in_use.begin(), first);
  return absl::OkStatus();
}

absl::Status Shifter::LeaveIfCondemned() {
  const std::optional<Attempt> violation = guard_->TakeViolation();
  if (!violation) return absl::OkStatus();
  OnFailed(*violation);
  absl::Status status = SaveState();
  ++position_;
  DropEngine();
  return status;
}

void Shifter::OnFailed(const Attempt& failure) {
  supervisor_->OnFailed(rung_->candidate, failure.outcome, failure.reason);
}

// Running.

absl::Status Shifter::Allocate(Ports& ports) {
  if (rung_ != nullptr && ports.Fits(*rung_->engine)) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(SaveState());
  const ModelState before = workspace_.state;
  if (ports.fitted_shapes() && *ports.fitted_shapes() != ports.shapes()) {
    workspace_.state.ResetVariables(ports.entry().subgraph_index);
  }
  supervisor_->ForgetFailures();
  const size_t home = position_;
  size_t next = home;
  if (rung_ != nullptr) {
    const std::optional<Attempt> failure = rung_->Allocate({{ports.entry(), ports.shapes()}});
    if (!failure) return FitPorts(&ports);
    OnFailed(*failure);
    next = supervisor_->decision().fall_back_on_compilation_error ? home + 1 : SIZE_MAX;
  }
  if (ShiftTo(next, ports, /*past_failures=*/false)) return absl::OkStatus();
  // Shapes that no candidate takes are the app's mistake, and say nothing against the first.
  position_ = home;
  workspace_.state = before;
  return supervisor_->TakeFailure();
}

absl::Status Shifter::Run(Ports& ports) {
  if (background_ != nullptr && background_->done()) GEARBOX_RETURN_IF_ERROR(Settle());
  if (guard_ != nullptr) GEARBOX_RETURN_IF_ERROR(LeaveIfCondemned());
  GEARBOX_RETURN_IF_ERROR(Allocate(ports));
  if (supervisor_->decision().fall_back_on_execution_error) GEARBOX_RETURN_IF_ERROR(SaveState());
  if (std::optional<Attempt> failure = RunOnce(ports)) {
    GEARBOX_RETURN_IF_ERROR(Recover(ports, *std::move(failure)));
  }
  return ports.KeepVariableInputs(*rung_->engine);
}

std::optional<Attempt> Shifter::RunOnce(Ports& ports) {
  const auto begun = supervisor_->participation().BeginRun();
  absl::Status status;
  {
    const CrashMarker::Scope scope = rung_->marker->Enter(Stage::kRun);
    if (guard_ != nullptr) guard_->BeginRun();
    status = ports.Run(*rung_->engine);
    if (guard_ != nullptr) guard_->EndRun();
  }
  if (!status.ok()) return Attempt{"", Outcome::kExecutionError, std::string(status.message())};
  rung_->marker->NoteRun();
  std::optional<Attempt> fault =
      guard_ == nullptr ? std::nullopt : guard_->Check(ports, workspace_.state);
  if (!fault) supervisor_->participation().EndRun(begun);
  return fault;
}

absl::Status Shifter::Recover(Ports& ports, Attempt failure) {
  supervisor_->ForgetFailures();
  OnFailed(failure);
  if (!supervisor_->decision().fall_back_on_execution_error) return supervisor_->TakeFailure();
  const size_t home = position_;
  while (ShiftTo(position_ + 1, ports, /*past_failures=*/true)) {
    const std::optional<Attempt> again = RunOnce(ports);
    if (!again) return absl::OkStatus();
    OnFailed(*again);
  }
  // Inputs that no candidate takes are the app's mistake too. The next run starts afresh, from the
  // state before this one.
  position_ = home;
  return supervisor_->TakeFailure();
}

void Shifter::ResetState() {
  workspace_.state.Clear();
  for (Ports& ports : workspace_.entries) ports.ResetVariableInputs();
  if (rung_ != nullptr) workspace_.state.Restore(rung_->engine->interpreter());
}

}  // namespace gearbox
