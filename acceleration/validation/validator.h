#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "acceleration/engine.h"
#include "acceleration/record.h"
#include "acceleration/supervisor.h"
#include "acceleration/validation/examiner.h"
#include "acceleration/validation/options.h"
#include "acceleration/validation/plan.h"
#include "acceleration/validation/race.h"

namespace gearbox {

// Proves and times candidates for one model before a runner uses them. Use it from one thread at a
// time, Cancel aside.
class Validator {
 public:
  // The median of the CPU kernels if they cannot run the model.
  static constexpr std::chrono::hours kNever{24};

  // Borrows the supervisor, the options and what `parts` point at. Does no work yet.
  Validator(Supervisor& supervisor, const EngineParts& parts, const ValidationOptions& options,
            EntryPoint entry, InputShapes shapes);

  // What the settings ask for. It may be changed before any work is done.
  ValidationPlan& plan() { return plan_; }

  // The remembered verdict, or else a new one, which the supervisor is given to record and
  // remember. Null if the settings ask for no validation, for the CPU kernels, and after Cancel.
  std::optional<Verdict> Check(const Candidate& candidate);

  // The remembered verdict alone.
  std::optional<Verdict> Recall(const Candidate& candidate);

  // Under FASTEST, the same candidates: those that failed, so that their failures get recorded, and
  // then the rest from fastest to slowest. Otherwise unchanged.
  std::vector<Candidate> Rank(std::vector<Candidate> candidates);

  enum class Effort : uint8_t { kRecallOnly, kAsNeeded, kMeasureAfresh };
  struct Assessment {
    bool has_failed() const { return verdict && verdict->outcome != Outcome::kOk; }

    Candidate candidate;
    std::optional<Verdict> verdict;
    std::optional<Measurement> measurement;
  };
  // In the order that Rank gives, with those that were not measured last.
  std::vector<Assessment> Assess(std::vector<Candidate> candidates, Effort effort);

  // From any thread: ends the work in progress and any later, kills its children, stores nothing.
  void Cancel() { venue_.cancelled = true; }

 private:
  std::optional<Verdict> FindVerdict(const Candidate& candidate, Effort effort);
  Verdict Conclude(const Candidate& candidate, const Finding& finding);
  std::vector<Measurement> RecallMeasurements(const std::vector<Assessment*>& field);
  void Measure(const std::vector<Assessment*>& field, Effort effort);
  void RunRace(const std::vector<Assessment*>& field);
  void Log(const Candidate& candidate, const RaceResult& result);
  void PassOnWarnings();
  std::string ScopeOfResults() const;
  std::string ScopeOfLayout() const;

  Supervisor& supervisor_;
  const ValidationOptions& options_;
  const EntryPoint entry_;
  ValidationPlan plan_;
  Venue venue_;
  Examiner examiner_;
  std::map<std::string, Verdict> verdicts_;  // By candidate.
};

}  // namespace gearbox
