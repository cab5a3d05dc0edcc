#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "acceleration/execution/executor.h"
#include "acceleration/launch_context.h"
#include "acceleration/validation/coverage.h"
#include "acceleration/validation/options.h"
#include "acceleration/validation/plan.h"
#include "acceleration/validation/trial_process.h"

namespace gearbox {

// What validation and timing found of one candidate.
struct Assessment {
  // The median of the CPU kernels if they cannot run the model.
  static constexpr std::chrono::hours kNever{24};

  bool has_failed() const { return verdict && verdict->outcome != Outcome::kOk; }

  const Candidate* candidate;
  std::optional<Verdict> verdict;  // Null if it needs none, or has none yet.
  std::optional<Measurement> measurement;
};

// Says what each kind of verdict holds for, and so under which key it is stored:
//
//   a crash, a hang, an error in a run, a wrong result   every launch
//   a pass, or a wrong result by the app's own criteria  one signature, and those criteria
//   a failure to set up, and a measurement               one signature at one set of shapes
//   anything that comes of a shortage or a kill          nothing
//
// Whatever is recalled or stored also goes to the launch's record. Thread-safe.
class VerdictBook {
 public:
  VerdictBook(LaunchContext& launch, const ValidationOptions& options,
              std::string sampled_signature);

  ValidationPlan& plan() { return plan_; }
  const ValidationPlan& plan() const { return plan_; }
  bool Validates(const Candidate& candidate) const;
  // The samples and their golden outputs belong to one signature.
  bool IsSampled(const EntryPoint& entry) const { return entry.signature == sampled_signature_; }
  const ValidationOptions& OptionsFor(const EntryPoint& entry) const;

  // Null if there is none, or only a pass that has not seen this launch's samples.
  std::optional<Verdict> Recall(const Candidate& candidate, const EntryShapes& graph);
  Verdict Store(const Candidate& candidate, const EntryShapes& graph, const TrialResult& result);
  // A pass that has already seen some sample.
  bool HasSampledPass(const Candidate& candidate, const EntryShapes& graph);

  std::string PassKey(const Candidate& candidate, const EntryShapes& graph) {
    return PassKey(candidate, graph.entry);
  }
  coverage::Items CoverageOf(const Candidate& candidate, const EntryPoint& entry);
  void AddCoverage(const Candidate& candidate, const EntryPoint& entry,
                   const coverage::Items& items);

  // Has measurements only if every candidate that has not failed has one.
  std::vector<Assessment> RecallAssessments(const std::vector<const Candidate*>& candidates,
                                            const EntryShapes& graph);
  // Whether there is nothing left to validate, and nothing worth measuring.
  bool IsComplete(const std::vector<Assessment>& assessments) const;
  void Store(const Candidate& candidate, const EntryShapes& graph, const Measurement& times);

  // Around each attempt. One that never ends stays counted.
  void BeginAttempt(const Candidate& candidate, const EntryShapes& graph);
  void EndAttempt(const Candidate& candidate, const EntryShapes& graph);
  bool WasAbandoned(const Candidate& candidate, const EntryShapes& graph);
  void NoteAbandoned(const Candidate& candidate, const EntryShapes& graph);
  // True at most once in ten minutes.
  bool TakeAnotherChance(const Candidate& candidate, const EntryShapes& graph);

 private:
  std::string PassKey(const Candidate& candidate, const EntryPoint& entry);
  std::string LayoutKey(const Candidate& candidate, const EntryShapes& graph);
  std::string MeasurementKey(const Candidate& candidate, const EntryShapes& graph);
  std::string AttemptKey(const Candidate& candidate, const EntryShapes& graph);
  bool CoversSamples(const CandidateHistory& pass, const EntryPoint& entry) const;

  LaunchContext& launch_;
  VerdictStore& store_;
  const ValidationOptions& options_;
  const ValidationOptions without_samples_;
  const std::string sampled_signature_;
  ValidationPlan plan_;
};

// Those that failed, then those that were measured from fastest to slowest, then the rest.
std::vector<Assessment> InOrder(const std::vector<Assessment>& all, int64_t expected_runs);

}  // namespace gearbox
