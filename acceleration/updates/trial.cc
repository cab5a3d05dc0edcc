#include "acceleration/updates/trial.h"

#include <mutex>
#include <utility>
#include <vector>

#include "acceleration/experiments/assignment.h"
#include "base/status_macros.h"
#include "configuration/policy_tables.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

bool AreAlike(const Candidate& a, const Candidate& b) {
  return a.kind == b.kind && a.options == b.options &&
         a.settings.flatbuffer() == b.settings.flatbuffer();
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

uint64_t UpdateTrial::Begin(const Settings& update, const Decision& decision) {
  for (const auto& arm : experiments::Enrolments(*update.policy(), decision.experiments)) {
    if (arm.chooses && experiments::IsGuarded(*arm.experiment, *arm.followed)) return 0;
  }
  std::vector<Candidate> known;
  if (MayRun(last_good_, decision.model_variant)) known = NamedCandidates(last_good_);
  for (const Candidate& candidate : NamedCandidates(update)) {
    bool is_known = candidate.is_cpu();
    for (const Candidate& other : known) is_known = is_known || AreAlike(candidate, other);
    const std::lock_guard lock(mutex_);
    if (!is_known) new_candidates_.insert(candidate.name);
  }
  for (const size_t position : decision.unusable) {
    const Exclusion& exclusion = decision.excluded[position];
    Observe({Event::Kind::kExcluded, exclusion.candidate, Outcome::kUnavailable, exclusion.reason});
  }
  return id_;
}

void UpdateTrial::Observe(const Event& event) {
  const std::lock_guard lock(mutex_);
  if (event.outcome == Outcome::kOk || new_candidates_.count(event.candidate) == 0) return;
  std::string& first = IsMisbehaviour(event) ? misbehaviour_ : loss_;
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
