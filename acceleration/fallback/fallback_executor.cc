#include "acceleration/fallback/fallback_executor.h"

#include <algorithm>
#include <utility>

#include "acceleration/fallback/rules.h"
#include "base/status_macros.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

// Whether the settings ask for an instant start, and there is anything to wait for.
bool StartsInstantly(const CandidateChain& chain) {
  const LaunchContext& launch = chain.launch();
  const schema::Policy* policy = launch.settings().policy();
  if (policy == nullptr || policy->startup() != schema::Startup_INSTANT ||
      chain.candidates().empty()) {
    return false;
  }
  const Candidate& first = *chain.candidates().front();
  return PicksFastest(launch.settings()) || !launch.IsBuiltInCpu(first) ||
         launch.ProtectionOf(first).validates;
}

}  // namespace

FallbackExecutor::FallbackExecutor(CandidateChain chain) : chain_(std::move(chain)) {}

FallbackExecutor::~FallbackExecutor() {
  HandleFork();
  if (active_.executor != nullptr) Vacate();
}

FallbackExecutor::State FallbackExecutor::state() const {
  if (active_.executor == nullptr) return State::kVacant;
  return active_.executor->IsBound() ? State::kReady : State::kUnbound;
}

// Starting.

absl::Status FallbackExecutor::Start(const Layout& layout, bool may_start_instantly) {
  CandidateChain::Selection selection;
  if (may_start_instantly && StartsInstantly(chain_)) {
    CandidateChain::Request request = {layout, ValidationWait::None()};
    request.past_failures = request.only_instant = true;
    selection = chain_.Select(request);
    selection.pending = 0;
  }
  if (!selection.active) {
    const ValidationWait wait = chain_.validator().DefaultWait();
    const bool is_ranked = chain_.Rank(layout.front(), wait);
    selection = chain_.Select({layout, is_ranked ? wait : ValidationWait::None()});
    if (!selection.active && !is_ranked) {
      // The settings have every candidate validated, and the CPU kernels are not among them.
      selection = chain_.Select({layout, wait});
    }
    if (!is_ranked) selection.pending = 0;
  }
  if (!selection.active) return launch().ErrorFor(selection.failures);
  for (const size_t position : selection.refused_shapes) {
    shape_memory_.OnRefused(position, layout.front());
  }
  pending_ = selection.pending;
  active_ = *std::move(selection.active);
  return absl::OkStatus();
}

absl::Status FallbackExecutor::TakeOver() {
  for (const Candidate* candidate : chain_.candidates()) {
    if (chain_.IsIsolated(*candidate)) instance().ExpectChild();
  }
  Layout layout = instance().bound_layout();
  const bool is_first = layout.empty();
  if (is_first) layout = instance().layout();
  // The app may have resized since Start.
  std::optional<Failure> failure =
      is_first ? Bind() : chain_.Prepare(active_, layout, chain_.validator().DefaultWait());
  if (failure) {
    instance().OnFailed(launch(), *failure);
    return launch().ErrorFor({*failure});
  }
  shape_memory_.OnAccepted(active_.position, layout.front());
  Install(std::move(active_));
  StartBackground(layout);
  return absl::OkStatus();
}

void FallbackExecutor::StartWith(ActiveCandidate active) {
  position_ = active.position;
  if (active.executor != nullptr) Install(std::move(active));
}

// Moving between candidates.

void FallbackExecutor::Install(ActiveCandidate active) {
  guard_.reset();
  active_ = std::move(active);
  position_ = active_.position;
  const Candidate& candidate = *active_.candidate;
  RestoreState();
  if (launch().ProtectionOf(candidate).checks_runs()) {
    guard_ = std::make_unique<Guard>(launch(), chain_.validator().book(), instance(), candidate,
                                     *active_.executor);
  }
  instance().OnSelected(launch(), candidate, *active_.executor);
}

std::optional<Failure> FallbackExecutor::Bind() {
  if (absl::Status status = active_.executor->Bind(); !status.ok()) {
    return Failure{active_.candidate->name, Outcome::kCompilationError, std::move(status)};
  }
  is_idle_ = active_.executor->IsIdle();
  return std::nullopt;
}

void FallbackExecutor::Vacate() {
  guard_.reset();
  // Destroying a driver's delegate in a forked child may wait for a thread that is not there.
  if (active_.executor != nullptr && chain_.IsLostToFork(*active_.candidate)) {
    Abandon(active_.executor);
  }
  active_.executor.reset();
  is_state_saved_ = true;
}

void FallbackExecutor::Report(const Failure& failure, Failures& failures) {
  instance().OnFailed(launch(), failure);
  failures.push_back(failure);
}

bool FallbackExecutor::Select(const CandidateChain::Request& request, Failures& failures) {
  CandidateChain::Selection selection = chain_.Select(request);
  failures.insert(failures.end(), selection.failures.begin(), selection.failures.end());
  for (const size_t position : selection.refused_shapes) {
    shape_memory_.OnRefused(position, request.layout.front());
  }
  if (!selection.active) return false;
  if (!pending_) pending_ = selection.pending;
  Install(*std::move(selection.active));
  StartBackground(request.layout);
  return true;
}

bool FallbackExecutor::SelectAndBind(size_t begin, bool past_failures, Failures& failures) {
  Vacate();
  CandidateChain::Request request = {instance().layout(), chain_.validator().DefaultWait(), begin};
  request.past_failures = past_failures;
  if (!Select(request, failures)) return false;
  if (const std::optional<Failure> failure = Bind()) {
    Report(*failure, failures);
    Vacate();
    return false;
  }
  shape_memory_.OnAccepted(position_, request.layout.front());
  return true;
}

// The candidate in use stays until a better one is set up.
void FallbackExecutor::SelectBetter(const Layout& layout) {
  for (const size_t position : shape_memory_.WorthTrying(position_, layout.front())) {
    CandidateChain::Request request = {layout, chain_.validator().DefaultWait(), position,
                                       position + 1};
    request.is_quiet = true;
    Failures failures;
    if (Select(request, failures)) return;
  }
}

void FallbackExecutor::StartBackground(const Layout& layout) {
  const std::optional<size_t> begin = std::exchange(pending_, std::nullopt);
  if (!begin || background_ != nullptr || !instance().can_select_in_background()) return;
  background_ = std::make_unique<BackgroundSelection>(chain_, *begin, layout);
}

absl::Status FallbackExecutor::Settle() {
  HandleFork();
  if (background_ == nullptr) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(SaveState());
  // The stand-in goes whatever the result, since it may itself have failed validation.
  Vacate();
  auto [chain, selection] = std::exchange(background_, nullptr)->Take();
  if (chain.candidates() != chain_.candidates()) shape_memory_ = {};
  chain_ = std::move(chain);
  position_ = selection.active ? selection.active->position : 0;
  if (!selection.active) return absl::OkStatus();
  const Layout layout = instance().bound_layout();
  for (const size_t position : selection.refused_shapes) {
    shape_memory_.OnRefused(position, layout.front());
  }
  // Meanwhile the guard may have barred this same candidate, or the app may have resized.
  std::optional<Failure> failure = chain_.WhyBarred(*selection.active->candidate);
  if (!failure) {
    failure = chain_.Prepare(*selection.active, layout, chain_.validator().DefaultWait());
    if (failure) shape_memory_.OnRefused(position_, layout.front());
  }
  if (failure) {
    instance().OnFailed(launch(), *failure);
    ++position_;
  } else {
    Install(*std::move(selection.active));
  }
  return absl::OkStatus();
}

// The child has none of the parent's threads, so what they work on is let go.
void FallbackExecutor::HandleFork() {
  if (!fork_.HasForked()) return;
  fork_ = {};
  chain_.LeaveOutDrivers();
  if (background_ != nullptr) Abandon(background_);
  if (guard_ == nullptr) return;
  Abandon(guard_);
  guard_ = std::make_unique<Guard>(launch(), chain_.validator().book(), instance(),
                                   *active_.candidate, *active_.executor);
}

absl::Status FallbackExecutor::HandleEvents() {
  HandleFork();
  if (background_ != nullptr && background_->is_done()) GEARBOX_RETURN_IF_ERROR(Settle());
  if (active_.executor == nullptr) return absl::OkStatus();
  const std::optional<Failure> barred = chain_.WhyBarred(*active_.candidate);
  if (!barred) return absl::OkStatus();
  // Selection meets the bar again, and reports it and applies the settings' rules.
  absl::Status status = SaveState();
  shape_memory_.Forget(position_);
  Vacate();
  return status;
}

// Running.

absl::Status FallbackExecutor::SaveState() {
  if (is_state_saved_ || active_.executor == nullptr) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(active_.executor->SaveState());
  is_state_saved_ = true;
  return absl::OkStatus();
}

absl::Status FallbackExecutor::SaveStateForUndo() {
  const bool is_kept = active_.executor != nullptr && active_.executor->keeps_state();
  return is_kept ? absl::OkStatus() : SaveState();
}

void FallbackExecutor::RestoreState() {
  if (active_.executor != nullptr) active_.executor->RestoreState();
  is_state_saved_ = true;
}

void FallbackExecutor::TrimMemory() {
  HandleFork();
  if (guard_ != nullptr) guard_->TrimMemory();
  if (active_.executor == nullptr || chain_.IsLostToFork(*active_.candidate)) return;
  active_.executor->TrimMemory();
}

absl::Status FallbackExecutor::Prepare() {
  GEARBOX_RETURN_IF_ERROR(HandleEvents());
  if (IsReady()) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(SaveState());
  const Layout layout = instance().layout();
  SelectBetter(layout);
  const size_t home = position_;
  size_t next = home;
  Failures failures;
  if (state() == State::kUnbound) {
    std::optional<Failure> failure =
        chain_.Prepare(active_, {layout.front()}, chain_.validator().DefaultWait());
    chain_.validator().ReleaseReference();
    if (!failure) failure = Bind();
    if (!failure) {
      shape_memory_.OnAccepted(position_, layout.front());
      return absl::OkStatus();
    }
    Report(*failure, failures);
    if (absl::IsDeadlineExceeded(failure->cause)) pending_ = home;
    shape_memory_.OnRefused(home, layout.front());
    next = MayPassOver(launch().decision(), *active_.candidate, failure->outcome) ? home + 1
                                                                                  : SIZE_MAX;
  }
  if (SelectAndBind(next, /*past_failures=*/false, failures)) return absl::OkStatus();
  position_ = home;
  pending_.reset();
  return launch().ErrorFor(failures);
}

absl::Status FallbackExecutor::Run() {
  GEARBOX_RETURN_IF_ERROR(Prepare());
  // A run may have to be repeated, on the next candidate or by the guard.
  if (launch().decision().fall_back_on_execution_error || guard_ != nullptr) {
    GEARBOX_RETURN_IF_ERROR(SaveStateForUndo());
  }
  if (const std::optional<Failure> failure = RunOnce()) GEARBOX_RETURN_IF_ERROR(Recover(*failure));
  is_state_saved_ = false;
  return active_.executor->Commit();
}

std::optional<Failure> FallbackExecutor::RunOnce() {
  experiments::Participation& participation = launch().participation();
  const TracedStep step = launch().TraceStep("run", active_.candidate->name);
  const auto begun = participation.Now();
  if (absl::Status status = active_.executor->Run(); !status.ok()) {
    return Failure{active_.candidate->name,
                   active_.executor->OutcomeOfFailure(Outcome::kExecutionError), std::move(status)};
  }
  // Checks are rare and slow, and would count against the arm that has the newer back end.
  const auto time = participation.Now() - begun;
  if (guard_ != nullptr) {
    if (std::optional<Failure> fault = guard_->Check(is_idle_)) return fault;
  }
  if (participation.is_enrolled() && instance().is_whole_model()) participation.CountRun(time);
  return std::nullopt;
}

absl::Status FallbackExecutor::Recover(const Failure& failure) {
  if (active_.executor->keeps_state()) GEARBOX_RETURN_IF_ERROR(SaveState());
  if (absl::IsCancelled(failure.cause)) return failure.cause;
  Failures failures;
  Report(failure, failures);
  if (!launch().decision().fall_back_on_execution_error) {
    // The executor stays, and the next run may succeed.
    if (guard_ != nullptr) {
      RestoreState();
    } else {
      is_state_saved_ = false;
    }
    return launch().ErrorFor(failures);
  }
  const size_t home = position_;
  while (SelectAndBind(position_ + 1, /*past_failures=*/true, failures)) {
    const std::optional<Failure> again = RunOnce();
    if (again) {
      if (absl::IsCancelled(again->cause)) return again->cause;
      Report(*again, failures);
      continue;
    }
    shape_memory_.Forget(home);
    return absl::OkStatus();
  }
  position_ = home;
  return launch().ErrorFor(failures);
}

}  // namespace gearbox
