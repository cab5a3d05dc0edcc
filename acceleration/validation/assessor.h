#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "acceleration/execution/executor.h"
#include "acceleration/validation/accuracy_tester.h"
#include "acceleration/validation/timing.h"
#include "acceleration/validation/verdict_book.h"

namespace gearbox {

enum class Effort : uint8_t { kRecallOnly, kAsNeeded, kMeasureAfresh };

// Does the work of validation and timing for one graph, and stores the results. Processes that
// share a state folder take turns, and use each other's results. Calls block; make them from one
// thread at a time, except for the two that say otherwise.
class Assessor {
 public:
  // Borrows `launch` and `book`. Does no work yet.
  Assessor(LaunchContext& launch, VerdictBook& book, EntryShapes graph, ReferenceModel model);

  bool IsFor(const EntryShapes& graph) const;

  // Null after Cancel.
  std::optional<Verdict> Validate(const Candidate& candidate);
  // In the order of `candidates`.
  std::vector<Assessment> Assess(const std::vector<const Candidate*>& candidates, Effort effort);
  // Stores nothing.
  TrialResult Test(const Candidate& candidate);

  // From any thread.
  void Cancel() { config_.cancelled = true; }
  // From any thread: how long it has waited for a candidate, or for another process.
  std::chrono::nanoseconds StalledFor() const { return config_.waiting.Elapsed(); }

 private:
  Verdict Conclude(const Candidate& candidate, const TrialResult& result);
  void Measure(std::vector<Assessment>& all);
  void Log(const Candidate& candidate, const TimingResult& result);
  void PassOnWarnings();

  LaunchContext& launch_;
  VerdictBook& book_;
  const EntryShapes graph_;
  const ReferenceModel model_;
  TrialConfig config_;
  AccuracyTester tester_;
};

}  // namespace gearbox
