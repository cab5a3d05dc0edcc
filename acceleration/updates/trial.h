// Watches one launch under an update that is on trial, for what the update is to blame for.
//
// Only the candidates that the update brings count against it. One that the last good settings have
// too would fail under those as well. So a rule that denies a back end is never undone merely
// because nothing better than the CPU is left. On a variant of the model that the update brings,
// every candidate is new. An update that drops a candidate of the last good settings also answers
// for the loss of those that it keeps, if that leaves only the CPU.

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

  // Starts watching. It does not, and gives false, in an experiment's arm that has a guardrail: a
  // rollback would take the very units that the arm harms out of the experiment.
  bool Begin(const Settings& update, const Decision& decision);

  // What a candidate's crash marker must carry: 0 unless it is new.
  uint64_t IdFor(const std::string& candidate);

  void Observe(const Event& event);

  // Why the update is to be rolled back, if it is. It says so only once. A forked child has lost
  // its drivers, which is no fault of the update's.
  absl::Status TakeFault(bool is_left_on_cpu);

 private:
  bool IsNew(const std::string& candidate) const;

  const uint64_t id_;
  const Settings last_good_;
  const ForkDetector fork_;

  ForkSafeMutex mutex_;  // For what follows.
  std::set<std::string> new_candidates_;
  bool drops_a_candidate_ = false;
  bool has_told_ = false;
  std::string misbehaviour_;  // The first wrong answer, crash or hang of a new candidate.
  std::string loss_;          // Why the first candidate that counts is not used.
};

}  // namespace gearbox
