#include "acceleration/running/shifter.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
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
  for (const Ports& ports : entries) {
    const auto same_subgraph = [&ports](const EntryShapes& other) {
      return other.entry.subgraph_index == ports.entry().subgraph_index;
    };
    if (ports.fitted_shapes() && std::none_of(layout.begin(), layout.end(), same_subgraph)) {
      layout.push_back({ports.entry(), *ports.fitted_shapes()});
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
}

// Starting.

absl::Status Shifter::Start(const Layout& layout, bool may_hurry, std::unique_ptr<Engine> spare) {
  const Decision& decision = supervisor_->decision();
  auto full = std::make_unique<Ladder>(
      *supervisor_, parts_, decision.candidates,
      std::make_unique<Validator>(*supervisor_, parts_, validation_, layout.front().entry,
                                  layout.front().shapes));
  if (may_hurry && IsWorthHurrying(supervisor_->settings(), decision)) {
    ladder_ = StandIns();
    rung_ = ladder_->SetUp(0, layout, /*past_failures=*/true, std::exchange(spare, nullptr));
  }
  if (rung_ != nullptr) {
    awaited_ladder_ = std::move(full);
    return absl::OkStatus();
  }
  ladder_ = std::move(full);
  ladder_->Rank();
  rung_ = ladder_->SetUp(0, layout, /*past_failures=*/false, std::move(spare));
  return rung_ != nullptr ? absl::OkStatus() : supervisor_->TakeFailure();
}

std::unique_ptr<Ladder> Shifter::StandIns() const {
  std::vector<Candidate> quick;
  for (const Candidate& candidate : supervisor_->decision().candidates) {
    if (StartsAtOnce(candidate)) quick.push_back(candidate);
  }
  return std::make_unique<Ladder>(*supervisor_, parts_, std::move(quick), nullptr);
}

absl::Status Shifter::TakeOver() {
  Ports* const first =
      workspace_.entries.front().fitted_shapes() ? nullptr : &workspace_.entries.front();
  const Layout layout = workspace_.LayoutFor(first);
  GEARBOX_RETURN_IF_ERROR(rung_->Allocate(layout));
  GEARBOX_RETURN_IF_ERROR(Install(first));
  if (awaited_ladder_ != nullptr) {
    background_ = std::make_unique<BackgroundStart>(*awaited_ladder_, layout);
  }
  return absl::OkStatus();
}

absl::Status Shifter::SaveState() {
  if (rung_ == nullptr) return absl::OkStatus();
  const CrashMarker::Scope scope = rung_->marker->Enter(Stage::kRun);
  return workspace_.state.Save(rung_->engine->interpreter());
}

// Shifting.

void Shifter::Settle() {
  if (background_ == nullptr) return;
  std::unique_ptr<Rung> better = std::exchange(background_, nullptr)->Take();
  if (better == nullptr) return;
  // The app may have resized since the background work began.
  absl::Status status = better->Allocate(workspace_.LayoutFor(nullptr));
  if (status.ok()) status = SaveState();
  if (!status.ok()) {
    supervisor_->OnFailed(better->candidate, Outcome::kCompilationError,
                          std::string(status.message()));
    return;
  }
  guard_.reset();
  rung_ = std::move(better);
  ladder_ = std::move(awaited_ladder_);
  Install(nullptr).IgnoreError();
}

bool Shifter::ShiftTo(size_t position, Ports& ports, bool past_failures) {
  guard_.reset();
  rung_.reset();
  rung_ = ladder_->SetUp(position, workspace_.LayoutFor(&ports), past_failures);
  if (rung_ == nullptr) return false;
  const absl::Status status = Install(&ports);
  if (status.ok()) return true;
  supervisor_->OnFailed(rung_->candidate, Outcome::kCompilationError,
                        std::string(status.message()));
  guard_.reset();
  rung_.reset();
  return false;
}

absl::Status Shifter::Install(Ports* first) {
  const Candidate& candidate = rung_->candidate;
  Engine& engine = *rung_->engine;
  position_ = rung_->position;
  workspace_.state.Restore(engine.interpreter());
  can_undo_runs_ = supervisor_->decision().fall_back_on_execution_error && !candidate.is_cpu();
  backs_up_inputs_ = can_undo_runs_ && !engine.LeavesInputsIntact();
  guard_ = Guard::For(*supervisor_, parts_, validation_, candidate);
  // The others are fitted when they are next used.
  for (Ports& ports : workspace_.entries) ports.Unfit();
  const absl::Status status = FitPorts(first);
  supervisor_->OnSelected(candidate, engine.IsIdle() ? "it took no node of the graph" : "");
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
  return first == nullptr ? absl::OkStatus() : first->Fit(engine);
}

void Shifter::LeaveIfCondemned() {
  const std::optional<Attempt> violation = guard_->TakeViolation();
  if (!violation) return;
  supervisor_->OnFailed(rung_->candidate, violation->outcome, violation->reason);
  SaveState().IgnoreError();
  ++position_;
  guard_.reset();
  rung_.reset();
}

// Running.

absl::Status Shifter::Allocate(Ports& ports) {
  if (rung_ != nullptr && ports.Fits(*rung_->engine)) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(SaveState());
  if (ports.fitted_shapes() && *ports.fitted_shapes() != ports.shapes()) {
    workspace_.state.ResetVariables(ports.entry().subgraph_index);
  }
  supervisor_->ForgetFailures();
  const size_t home = position_;
  size_t next = home;
  if (rung_ != nullptr) {
    const absl::Status status = rung_->Allocate({{ports.entry(), ports.shapes()}});
    if (status.ok()) return FitPorts(&ports);
    supervisor_->OnFailed(rung_->candidate, Outcome::kCompilationError,
                          std::string(status.message()));
    next = supervisor_->decision().fall_back_on_compilation_error ? home + 1 : SIZE_MAX;
  }
  if (ShiftTo(next, ports, /*past_failures=*/false)) return absl::OkStatus();
  // Shapes that no candidate takes are the app's mistake, and say nothing against the first.
  position_ = home;
  return supervisor_->TakeFailure();
}

absl::Status Shifter::Run(Ports& ports) {
  if (background_ != nullptr && background_->done()) Settle();
  if (guard_ != nullptr) LeaveIfCondemned();
  GEARBOX_RETURN_IF_ERROR(Allocate(ports));
  std::optional<Attempt> failure = RunOnce(ports);
  return failure ? Recover(ports, *std::move(failure)) : absl::OkStatus();
}

std::optional<Attempt> Shifter::RunOnce(Ports& ports) {
  const auto begun = supervisor_->participation().BeginRun();
  absl::Status status = can_undo_runs_ ? SaveState() : absl::OkStatus();
  if (status.ok() && backs_up_inputs_) status = ports.BackUpInputs();
  if (status.ok()) {
    const CrashMarker::Scope scope = rung_->marker->Enter(Stage::kRun);
    if (guard_ != nullptr) guard_->BeginRun();
    status = ports.Run(*rung_->engine);
    if (guard_ != nullptr) guard_->EndRun();
    if (backs_up_inputs_ && (!status.ok() || guard_ != nullptr)) ports.RestoreInputs();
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
  size_t home = position_;
  const bool can_undo = can_undo_runs_;
  while (true) {
    supervisor_->OnFailed(rung_->candidate, failure.outcome, failure.reason);
    if (!can_undo) return supervisor_->TakeFailure();
    if (failure.outcome == Outcome::kWrong) home = position_ + 1;
    if (!can_undo_runs_ || !ShiftTo(position_ + 1, ports, /*past_failures=*/true)) break;
    std::optional<Attempt> again = RunOnce(ports);
    if (!again) return absl::OkStatus();
    failure = *std::move(again);
  }
  // Inputs that no candidate takes are the app's mistake too. The next run starts afresh, from the
  // state before this one.
  guard_.reset();
  rung_.reset();
  position_ = home;
  return supervisor_->TakeFailure();
}

void Shifter::ResetState() {
  workspace_.state.Clear();
  if (rung_ != nullptr) workspace_.state.Restore(rung_->engine->interpreter());
}

}  // namespace gearbox
