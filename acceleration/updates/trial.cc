#include "acceleration/updates/trial.h"

#include <mutex>
#include <utility>
#include <vector>

#include "acceleration/experiments/assignment.h"
#include "acceleration/policy/back_ends.h"
#include "base/status_macros.h"
#include "configuration/policy_tables.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

bool AreAlike(const Candidate& a, const Candidate& b) {
  return a.kind == b.kind && a.options == b.options &&
         a.settings.flatbuffer() == b.settings.flatbuffer();
}

bool Lists(const std::vector<Candidate>& candidates, const Candidate& wanted, bool before_cpu) {
  for (const Candidate& candidate : candidates) {
    if (before_cpu && candidate.is_cpu()) break;
    if (AreAlike(candidate, wanted)) return true;
  }
  return false;
}

bool MayRun(const Settings& settings, const std::string& variant) {
  if (variant.empty() || settings.policy() == nullptr) return variant.empty();
  for (const schema::ModelRule* rule : All(settings.policy()->model_rules())) {
    if (View(rule->use()) == variant) return true;
  }
  return false;
}

// As against not suiting this device or this model, which is what fallback is for.
bool IsMisbehaviour(const Event& event) {
  if (event.kind == Event::Kind::kFailed) return false;
  return event.outcome == Outcome::kWrong || event.outcome == Outcome::kCrashed ||
         event.outcome == Outcome::kTimedOut || event.outcome == Outcome::kExecutionError;
}

}  // namespace

UpdateTrial::UpdateTrial(uint64_t id, Settings last_good)
    : id_(id), last_good_(std::move(last_good)) {}

bool UpdateTrial::Begin(const Settings& update, const Decision& decision) {
  for (const auto& arm : experiments::Enrolments(*update.policy(), decision.experiments)) {
    if (arm.chooses && experiments::IsGuarded(*arm.experiment, *arm.followed)) return false;
  }
  std::vector<Candidate> known;
  if (MayRun(last_good_, decision.model_variant)) known = NamedCandidates(last_good_);
  const std::vector<Candidate> named = NamedCandidates(update);
  {
    const std::lock_guard lock(mutex_);
    // Bare settings have XNNPACK behind what they name.
    drops_a_candidate_ = last_good_.policy() == nullptr;
    for (const Candidate& candidate : named) {
      if (IsXnnpack(candidate)) drops_a_candidate_ = false;
      if (candidate.is_cpu() || Lists(known, candidate, /*before_cpu=*/false)) continue;
      new_candidates_.insert(candidate.name);
    }
    for (const Candidate& candidate : known) {
      if (candidate.is_cpu()) break;
      drops_a_candidate_ |= !Lists(named, candidate, /*before_cpu=*/true);
    }
  }
  for (const size_t position : decision.unusable) {
    const Exclusion& exclusion = decision.excluded[position];
    Observe({Event::Kind::kFailed, exclusion.candidate, Outcome::kUnavailable, exclusion.reason});
  }
  return true;
}

// FASTEST may add a form of a candidate, whose name goes on after a "+".
bool UpdateTrial::IsNew(const std::string& candidate) const {
  return new_candidates_.count(candidate) > 0 ||
         new_candidates_.count(candidate.substr(0, candidate.rfind('+'))) > 0;
}

uint64_t UpdateTrial::IdFor(const std::string& candidate) {
  const std::lock_guard lock(mutex_);
  return IsNew(candidate) ? id_ : 0;
}

void UpdateTrial::Observe(const Event& event) {
  // An exclusion may be a rule's. Begin has picked out the others.
  if (event.outcome == Outcome::kOk || event.kind == Event::Kind::kExcluded) return;
  const std::lock_guard lock(mutex_);
  const bool is_new = IsNew(event.candidate);
  if (!is_new && !drops_a_candidate_) return;
  std::string& first = is_new && IsMisbehaviour(event) ? misbehaviour_ : loss_;
  if (!first.empty()) return;
  first = absl::StrCat(event.candidate, " (", OutcomeName(event.outcome), "): ", event.reason);
}

absl::Status UpdateTrial::TakeFault(bool is_left_on_cpu) {
  const std::lock_guard lock(mutex_);
  const bool has_fault = !misbehaviour_.empty() || (is_left_on_cpu && !loss_.empty());
  if (!has_fault || fork_.HasForked() || std::exchange(has_told_, true)) return absl::OkStatus();
  if (misbehaviour_.empty()) return Invalid("it leaves only the CPU: ", loss_);
  return Invalid("it failed validation: ", misbehaviour_);
}

}  // namespace gearbox
