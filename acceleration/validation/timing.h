// Measures candidates against each other, and orders them by what was measured.

#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

#include "acceleration/record.h"
#include "acceleration/validation/trial_process.h"

namespace gearbox {

struct TimingRules {
  TrialProcess::Duration time_limit;  // For each step of each candidate.
  std::chrono::milliseconds budget;
  int64_t expected_runs = 0;
  // Why a later result does not go with a candidate's first, if it does not. One that stops
  // computing would otherwise win.
  std::function<std::optional<std::string>(const Candidate&, const TensorCopies& first,
                                           const TensorCopies& later)>
      find_change;
};

struct TimingResult {
  TrialResult trial;
  // Only if the trial went well.
  Measurement measurement;
  std::vector<double> rounds;  // The time of a run in each, in nanoseconds.
};

// One result for each candidate. They take turns, so that a change in the device's speed meets all
// alike, and one drops out once it is clearly behind. Null `inputs` means that only set-up is
// timed.
std::vector<TimingResult> BenchmarkCandidates(const TrialConfig& config,
                                              const std::vector<Candidate>& candidates,
                                              const TensorCopies* inputs, size_t outputs,
                                              const TimingRules& rules);

// Positions in `measurements`, best first. Of those that tie, the earlier comes first.
std::vector<size_t> OrderBySpeed(const std::vector<Measurement>& measurements,
                                 int64_t expected_runs);

}  // namespace gearbox
