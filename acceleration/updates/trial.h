// Watches one launch under an update that is on trial, for what the update is to blame for.
//
// Only the candidates that the update brings count against it. One that the last good settings have
// too would fail under those as well. So a rule that denies a back end is never undone merely
// because nothing better than the CPU is left. On a variant of the model that the update brings,
// every candidate is new.

#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "acceleration/policy/decision.h"
#include "acceleration/record.h"
#include "base/fork_safety.h"

namespace gearbox {

// Thread-safe.
class UpdateTrial {
 public:
  UpdateTrial(uint64_t id, Settings last_good);

  // Starts watching, and gives what the launch's crash markers must carry. That is 0, and nothing
  // is watched, in an experiment's arm that has a guardrail: a rollback would take the very units
  // that the arm harms out of the experiment.
  uint64_t Begin(const Settings& update, const Decision& decision);

  void Observe(const Event& event);

  // Why the update is to be rolled back, if it is. It says so only once. A forked child has lost
  // its drivers, which is no fault of the update's.
  absl::Status TakeFault(bool is_left_on_cpu);

 private:
  const uint64_t id_;
  const Settings last_good_;
  const ForkDetector fork_;

  ForkSafeMutex mutex_;  // For what follows.
  std::set<std::string> new_candidates_;
  bool has_told_ = false;
  std::string misbehaviour_;  // The first wrong answer, crash or hang of a new candidate.
  std::string loss_;          // Why the first new candidate that is not used is not.
};

}  // namespace gearbox
