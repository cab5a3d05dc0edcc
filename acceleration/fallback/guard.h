// Checks a candidate's answers in production, by repeating runs on the CPU kernels.
//
// Two kinds of run are repeated before the app sees them: one whose outputs hold NaN or an
// infinity, and one that the candidate's verdict does not cover. A model whose shapes never repeat
// would make every run one of those. So a new shape is always checked only if it is in a new class
// of sizes; otherwise it waits until checks have taken less than a share of the time. A policy may
// also ask for a random share of runs to be repeated in the background.

#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>

#include "acceleration/execution/executor.h"
#include "acceleration/failure.h"
#include "acceleration/validation/replay_checker.h"
#include "acceleration/validation/verdict_book.h"
#include "base/thread.h"

namespace gearbox {

// Use it from the thread that runs the model.
class Guard {
 public:
  // Borrows all its arguments.
  Guard(LaunchContext& launch, VerdictBook& book, ModelInstance& instance,
        const Candidate& candidate, Executor& executor);
  // Waits for a replay that has begun, so that a short launch is judged too.
  ~Guard();

  // After a run that gave no error. Gives what is wrong with this very run. A fault that is found
  // in the background quarantines the candidate. An idle delegate's runs show nothing of it.
  std::optional<Failure> Check(bool is_idle);
  void TrimMemory();

 private:
  using Clock = std::chrono::steady_clock;

  // What is covered of one entry point.
  struct Covered {
    EntryPoint entry;
    std::unordered_set<uint64_t> items;
    coverage::Items unstored;
    int checked_runs = 0;
    int refusals = 0;  // Checks in a row that the CPU kernels could not run.
  };

  Covered& CoveredOf(const EntryPoint& entry);
  // The items that this run would add. Empty if it need not be checked.
  coverage::Items FindUncovered(const RunTensors& run, const Covered& covered) const;
  std::optional<Failure> CheckUncovered(const RunTensors& run, const coverage::Items& items,
                                        Covered& covered);
  std::optional<Failure> CheckFinite(const RunTensors& run);
  absl::Status Record(const RunTensors& run, std::unique_ptr<ReplayChecker>& checker);
  std::optional<Failure> Judge(const RunTensors& run,
                               const absl::StatusOr<std::optional<std::string>>& fault);
  absl::StatusOr<std::optional<std::string>> FindFault(ReplayChecker& checker);
  bool IsSampled();
  void ReplayInBackground(const RunTensors& run);

  LaunchContext& launch_;
  VerdictBook& book_;
  ModelInstance& instance_;
  const Candidate& candidate_;
  Executor& executor_;
  const Protection protection_;
  const Precision precision_;

  std::map<std::string, Covered> covered_;  // By signature.
  const Clock::time_point started_ = Clock::now();
  Clock::duration spent_{};
  int checks_ = 0;
  int runs_since_check_ = 0;
  uint64_t excused_pattern_ = 0;  // Of the last run's infinities, if the CPU gave them too.
  std::unique_ptr<ReplayChecker> foreground_;

  uint64_t random_state_;
  std::unique_ptr<ReplayChecker> background_;
  std::atomic<bool> is_replaying_{false};
  Thread thread_;  // Last, since it uses the rest.
};

}  // namespace gearbox
