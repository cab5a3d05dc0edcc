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
#include "acceleration/validation/linked_validator.h"
#include "acceleration/validation/options.h"
#include "acceleration/validation/plan.h"
#include "acceleration/validation/race.h"

namespace gearbox {

class Validator final : public LinkedValidator {
 public:
  // The median of the CPU kernels if they cannot run the model.
  static constexpr std::chrono::hours kNever{24};

  // Borrows the supervisor, the options and what `parts` point at. Does no work yet.
  Validator(Supervisor& supervisor, const EngineParts& parts, const ValidationOptions& options,
            EntryPoint entry, InputShapes shapes);

  // What the settings ask for. It may be changed before any work is done.
  ValidationPlan& plan() { return plan_; }

  std::optional<Verdict> Check(const Candidate& candidate) override;
  std::optional<Verdict> Recall(const Candidate& candidate) override;
  std::vector<Candidate> Rank(std::vector<Candidate> candidates) override;
  void Cancel() override { venue_.cancelled = true; }

  enum class Effort : uint8_t { kRecallOnly, kAsNeeded, kMeasureAfresh };
  struct Assessment {
    bool has_failed() const { return verdict && verdict->outcome != Outcome::kOk; }

    Candidate candidate;
    std::optional<Verdict> verdict;
    std::optional<Measurement> measurement;
  };
  // In the order that Rank gives, with those that were not measured last.
  std::vector<Assessment> Assess(std::vector<Candidate> candidates, Effort effort);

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
