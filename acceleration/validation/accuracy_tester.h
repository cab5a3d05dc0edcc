#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "acceleration/validation/options.h"
#include "acceleration/validation/plan.h"
#include "acceleration/validation/reference.h"
#include "acceleration/validation/trial_process.h"

namespace gearbox {

// Tries candidates on one model and judges their outputs. It remembers no verdict, but computes the
// reference only once, when a candidate first gets as far as a run.
class AccuracyTester {
 public:
  // Borrows all four.
  AccuracyTester(const TrialConfig& config, const EntryPoint& entry, const ValidationPlan& plan,
                 const ValidationOptions& options)
      : config_(config), entry_(entry), plan_(plan), options_(options) {}

  // Means nothing if the config was cancelled meanwhile.
  TrialResult Test(const Candidate& candidate);

  // Why two results of one trial's inputs cannot both be right, if they cannot. Always null for a
  // model that does not repeat itself on the CPU kernels either.
  std::optional<std::string> FindChange(const Candidate& candidate, size_t trial,
                                        const TensorCopies& first, const TensorCopies& later);

  // The next Test needs only the app's samples.
  void SkipSeededInputs() { skips_seeded_inputs_ = true; }

  const Reference& reference();
  // What the reference had to leave out, since the last call.
  std::vector<std::string> TakeWarnings() { return std::exchange(warnings_, {}); }
  // For one process, with all trials.
  TrialProcess::Duration TimeLimit();

 private:
  // What a candidate gave for the first so many trials.
  struct TrialOutputs {
    TrialResult result;
    std::vector<TensorCopies> tensors;
  };
  class OutputComparison;

  // The same for two instances that have had the same trials, so state is no excuse.
  std::optional<std::string> FindDisagreement(const Candidate& candidate, size_t trial,
                                              const TensorCopies& first, const TensorCopies& later);
  coverage::Items CoverageOf(const Candidate& candidate, size_t trials, bool is_provisional) const;
  TrialOutputs RunTrials(const Candidate& candidate, const std::vector<Probe>& probes,
                         std::optional<size_t> count);
  TrialOutputs RunTrialsOnce(const Candidate& candidate, const std::vector<Probe>& probes,
                             std::optional<size_t> count);

  const TrialConfig& config_;
  const EntryPoint& entry_;
  const ValidationPlan& plan_;
  const ValidationOptions& options_;
  std::unique_ptr<Reference> reference_;
  bool skips_seeded_inputs_ = false;
  std::optional<TrialProcess::Duration> set_up_limit_;
  std::vector<std::string> warnings_;
};

}  // namespace gearbox
