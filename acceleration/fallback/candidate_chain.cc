#include "acceleration/fallback/candidate_chain.h"

#include <algorithm>
#include <utility>

#include "acceleration/fallback/rules.h"
#include "base/status_macros.h"

namespace gearbox {

CandidateChain::CandidateChain(LaunchContext& launch, Validator& validator, ModelInstance& instance)
    : launch_(&launch),
      validator_(&validator),
      instance_(&instance),
      order_(AddressesOf(launch.decision().candidates)) {}

bool CandidateChain::Rank(const EntryShapes& graph, const ValidationWait& wait) {
  if (!PicksFastest(launch_->settings()) || order_.empty()) return true;
  const auto ranking =
      validator_->Rank(AddressesOf(launch_->decision().candidates), *instance_, graph, wait);
  if (!ranking) return false;
  order_.clear();
  for (const Assessment& one : *ranking) order_.push_back(one.candidate);
  return true;
}

CandidateChain::Selection CandidateChain::Select(const Request& request) const {
  Selection selection;
  for (size_t position = request.begin; position < std::min(request.end, order_.size());
       ++position) {
    const Candidate& candidate = *order_[position];
    if (request.only_instant && !launch_->IsBuiltInCpu(candidate)) continue;
    ActiveCandidate active = {position, &candidate};
    const std::optional<Failure> failure = SetUp(active, request);
    if (request.is_cancelled != nullptr && *request.is_cancelled) break;
    if (!failure) {
      selection.active = std::move(active);
      break;
    }
    if (absl::IsDeadlineExceeded(failure->cause)) {
      selection.pending = selection.pending.value_or(position);
      if (request.only_instant) continue;
    }
    if (failure->outcome == Outcome::kNoNodes || failure->outcome == Outcome::kCompilationError) {
      selection.refused_shapes.push_back(position);
    }
    selection.failures.push_back(*failure);
    if (!request.is_quiet) instance_->OnFailed(*launch_, *failure);
    if (!request.past_failures && !MayPassOver(launch_->decision(), candidate, failure->outcome))
      break;
  }
  validator_->ReleaseReference();
  return selection;
}

std::optional<Failure> CandidateChain::WhyBarred(const Candidate& candidate) const {
  if (IsLostToFork(candidate)) {
    return Failure{candidate.name, Outcome::kExecutionError,
                   Unsupported("its delegate cannot be used in a child of fork()")};
  }
  return launch_->log().WhyBarred(candidate);
}

std::optional<Failure> CandidateChain::SetUp(ActiveCandidate& active,
                                             const Request& request) const {
  const Candidate& candidate = *active.candidate;
  if (std::optional<Failure> barred = WhyBarred(candidate)) return barred;
  ValidationWait wait = request.wait;
  wait.is_last_resort = active.position + 1 == order_.size();
  if (std::optional<Failure> failure = Validate(active, request.layout, wait)) {
    // Full precision serves at once, even where the settings have it validated later.
    const bool may_stand_in = request.only_instant && absl::IsDeadlineExceeded(failure->cause) &&
                              PrecisionOf(candidate) == Precision::kSingle;
    if (!may_stand_in) return failure;
    for (const EntryShapes& graph : request.layout) {
      active.validated_signatures.insert(graph.entry.signature);
    }
  }
  const TracedStep step = launch_->TraceStep("set up", candidate.name);
  absl::StatusOr<std::unique_ptr<Executor>> executor =
      CreateExecutor(candidate, request.layout.front().entry);
  if (!executor.ok()) return SetUpFailure(candidate, executor.status());
  active.executor = *std::move(executor);
  return Prepare(active, request.layout, wait);
}

bool CandidateChain::IsIsolated(const Candidate& candidate) const {
  return candidate.needs_isolation ||
         (!validator_->plan().in_process && launch_->HasCrashed(candidate));
}

absl::StatusOr<std::unique_ptr<Executor>> CandidateChain::CreateExecutor(
    const Candidate& candidate, const EntryPoint& entry) const {
  if (IsIsolated(candidate)) {
    absl::StatusOr<std::unique_ptr<Executor>> child = instance_->CreateChildExecutor(
        *launch_, candidate,
        {validator_->book().OptionsFor(entry).child_program, validator_->plan().timeout});
    if (child.ok()) return child;
    // A shortage passes, and is no reason to let a candidate crash the app.
    if (candidate.needs_isolation || !absl::IsUnavailable(child.status())) {
      return At("it cannot be isolated", child.status());
    }
    launch_->log().Warn(absl::StrCat(
        candidate.name, " has crashed before, but cannot be isolated: ", child.status().message()));
  }
  return instance_->CreateExecutor(*launch_, candidate);
}

std::optional<Failure> CandidateChain::Validate(ActiveCandidate& active, const Layout& layout,
                                                const ValidationWait& wait) const {
  for (const EntryShapes& graph : layout) {
    if (active.validated_signatures.count(graph.entry.signature) != 0) continue;
    if (auto failure = CheckVerdict(*validator_, *active.candidate, *instance_, graph, wait)) {
      return failure;
    }
    active.validated_signatures.insert(graph.entry.signature);
  }
  return std::nullopt;
}

std::optional<Failure> CandidateChain::Prepare(ActiveCandidate& active, const Layout& layout,
                                               const ValidationWait& wait) const {
  if (std::optional<Failure> failure = Validate(active, layout, wait)) return failure;
  const std::string& name = active.candidate->name;
  const TracedStep step = launch_->TraceStep("prepare", name);
  if (absl::Status status = active.executor->Prepare(layout); !status.ok()) {
    return Failure{name, active.executor->OutcomeOfFailure(Outcome::kCompilationError),
                   std::move(status)};
  }
  if (!NeedsNodes(layout) || !active.executor->IsIdle()) return std::nullopt;
  return Failure{name, Outcome::kNoNodes, Invalid(kTookNoNode)};
}

// An empty input, such as a batch of no faces, leaves a delegate nothing to do for that one run.
bool CandidateChain::NeedsNodes(const Layout& layout) const {
  const auto is_empty = [](const InputShapes::value_type& input) {
    return std::count(input.second.begin(), input.second.end(), 0) > 0;
  };
  const InputShapes& shapes = layout.front().shapes;
  return launch_->decision().pass_over_idle && instance_->is_whole_model() &&
         std::none_of(shapes.begin(), shapes.end(), is_empty);
}

}  // namespace gearbox
