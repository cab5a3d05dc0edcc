// The one way into validation, for runners, the plug-in for LiteRT, the mini-benchmark and the
// tools.
//
// A verdict is recalled if there is one. Otherwise the work is done on a thread, and the caller
// waits for it only so long; it then goes on, and a later call finds its result. An attempt is
// stored before it starts, so a launch knows if earlier ones were abandoned, perhaps by a user who
// closed a frozen app. After two of those, a caller waits only while the candidate keeps answering.

#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/execution/executor.h"
#include "acceleration/launch_context.h"
#include "acceleration/validation/assessor.h"
#include "acceleration/validation/options.h"
#include "acceleration/validation/verdict_book.h"
#include "base/fork_safety.h"

namespace gearbox {

// How long a caller waits for validation.
struct ValidationWait {
  using Clock = std::chrono::steady_clock;

  // Starts no work.
  static ValidationWait None() { return {Clock::time_point::min()}; }
  static ValidationWait Forever() { return {Clock::time_point::max(), /*is_patient=*/true}; }

  Clock::time_point deadline;
  bool is_patient = false;  // Earlier launches' abandoned attempts do not shorten it.
  // There is no other candidate. It is patient too, unless that was tried a few minutes ago.
  bool is_last_resort = false;
};

// Thread-safe. Destroying it ends the work in progress.
class Validator {
 public:
  // Borrows both. The samples in `options` are those of `sampled_signature`.
  Validator(LaunchContext& launch, const ValidationOptions& options, std::string sampled_signature);
  ~Validator();

  // What the settings ask for. It may be changed before any work is done.
  ValidationPlan& plan() { return book_.plan(); }
  VerdictBook& book() { return book_; }

  // For one call of the app's: under 30 s from now, unless the settings have their own deadline.
  ValidationWait DefaultWait() const;

  // Null if there is no verdict yet. `source` is asked for its reference model, on this thread,
  // only if there is work to do. A candidate that cannot have a reference passes, with a warning.
  std::optional<Verdict> Check(const Candidate& candidate, ReferenceSource& source,
                               const EntryShapes& graph, const ValidationWait& wait);

  // Validates the candidates and measures those that pass. First come those that failed, so that
  // their failures get recorded; then the rest from fastest to slowest, with any that were not
  // measured last. Null if that is not known yet.
  std::optional<std::vector<Assessment>> Rank(const std::vector<const Candidate*>& candidates,
                                              ReferenceSource& source, const EntryShapes& graph,
                                              const ValidationWait& wait,
                                              Effort effort = Effort::kAsNeeded);

  // Tries a candidate now, whatever the history says, and stores nothing.
  absl::StatusOr<TrialResult> Test(const Candidate& candidate, ReferenceSource& source,
                                   const EntryShapes& graph);

  // Frees the reference's inputs and outputs, which are kept for the next candidate.
  void ReleaseReference();
  // Ends the work in progress and any later, kills its children, and stores nothing.
  void Cancel();

 private:
  struct Task;
  struct Tasks;

  Tasks& tasks();
  absl::StatusOr<std::unique_ptr<Assessor>> TakeAssessor(ReferenceSource& source,
                                                         const EntryShapes& graph);
  // Starts the task `key`, unless it has been started. Gives it once it is done.
  absl::StatusOr<std::shared_ptr<Task>> Await(
      const std::string& key, ReferenceSource& source, const EntryShapes& graph,
      const ValidationWait& wait, bool was_abandoned,
      std::function<std::vector<Assessment>(Assessor&)> work);

  LaunchContext& launch_;
  VerdictBook book_;
  std::unique_ptr<PerProcess<Tasks>> tasks_;
};

}  // namespace gearbox
