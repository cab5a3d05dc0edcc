#include "acceleration/fallback/rules.h"

#include <utility>

#include "base/status_macros.h"

namespace gearbox {

std::optional<Failure> CheckVerdict(Validator& validator, const Candidate& candidate,
                                    ReferenceSource& source, const EntryShapes& graph,
                                    const ValidationWait& wait) {
  if (!validator.book().Validates(candidate)) return std::nullopt;
  const std::optional<Verdict> verdict = validator.Check(candidate, source, graph, wait);
  if (!verdict) {
    return Failure{candidate.name, Outcome::kTimedOut,
                   absl::DeadlineExceededError("its validation is taking too long to wait for")};
  }
  // A delegate that took no node is safe to set up, and may take some of other shapes. Nothing of
  // it is covered, so the guard then checks its first runs.
  if (verdict->outcome == Outcome::kOk || verdict->outcome == Outcome::kNoNodes)
    return std::nullopt;
  return Failure{candidate.name, verdict->outcome, Invalid("in validation: ", verdict->reason)};
}

Failure SetUpFailure(const Candidate& candidate, absl::Status cause) {
  const bool is_missing = absl::IsUnavailable(cause);
  return {candidate.name, is_missing ? Outcome::kUnavailable : Outcome::kCompilationError,
          std::move(cause)};
}

bool MayPassOver(const Decision& decision, const Candidate& candidate, Outcome outcome) {
  if (decision.fall_back_on_compilation_error) return true;
  if (outcome == Outcome::kUnavailable) return candidate.is_default;
  // The rest are what validation or the guard found in runs.
  return outcome != Outcome::kCompilationError && decision.fall_back_on_execution_error;
}

}  // namespace gearbox
