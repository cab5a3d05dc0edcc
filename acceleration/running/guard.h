#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "acceleration/engine.h"
#include "acceleration/running/ports.h"
#include "acceleration/running/watchdog.h"
#include "acceleration/supervisor.h"
#include "acceleration/validation/options.h"
#include "base/thread.h"
#include "runtime/model_state.h"

namespace gearbox {

// Watches one candidate in production, as a policy's `guard` asks. It quarantines the candidate at
// the first violation. Use it from the thread that runs the model.
// Its calls are virtual so that a program that never makes one links none of it.
class Guard {
 public:
  // Null if there is nothing to guard. Borrows all its arguments.
  static std::unique_ptr<Guard> For(Supervisor& supervisor, const EngineParts& parts,
                                    const ValidationOptions& options, const Candidate& candidate);
  // Waits for a replay that has begun, so that a short launch is judged too.
  virtual ~Guard();

  void BeginRun() { StepWatchdog(); }
  void EndRun() { StepWatchdog(); }

  // After a run that gave no error; `before` is the state that it started from. Gives what is wrong
  // with this very run, and may start a replay of it.
  virtual std::optional<Attempt> Check(const Ports& ports, const ModelState& before);
  // What the background has found of earlier runs.
  virtual std::optional<Attempt> TakeViolation();

 private:
  class Replay;

  Guard(Supervisor& supervisor, EngineParts parts, const ValidationOptions& options,
        const Candidate& candidate);

  void StepWatchdog() {
    if (watchdog_) watchdog_->Step();
  }
  std::optional<std::string> CheckFinite(const Ports& ports, const ModelState& before);
  bool IsSampled();
  void ReviewInBackground(const Ports& ports, const ModelState& before);
  void Condemn(Outcome outcome, const std::string& reason);

  Supervisor& supervisor_;
  EngineParts parts_;
  const ValidationOptions& options_;
  const Candidate& candidate_;

  bool checks_finite_ = false;
  uint64_t excused_pattern_ = 0;  // Of the last run's infinities, if the CPU gave them too.
  std::unique_ptr<Replay> foreground_;

  double replay_share_ = 0;
  uint64_t random_state_;
  std::unique_ptr<Replay> background_;
  std::atomic<bool> is_reviewing_{false};

  std::atomic<bool> has_violation_{false};
  std::mutex mutex_;
  Attempt violation_;

  // Last, since their threads use the rest.
  Thread reviewer_;
  std::optional<Watchdog> watchdog_;
};

}  // namespace gearbox
