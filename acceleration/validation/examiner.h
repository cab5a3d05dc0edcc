#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "acceleration/validation/options.h"
#include "acceleration/validation/plan.h"
#include "acceleration/validation/reference.h"
#include "acceleration/validation/session.h"

namespace gearbox {

// Tries candidates on one model and judges their outputs. It remembers no verdict, but computes the
// reference only once, when a candidate first gets as far as a run.
class Examiner {
 public:
  // Borrows all four.
  Examiner(const Venue& venue, const EntryPoint& entry, const ValidationPlan& plan,
           const ValidationOptions& options)
      : venue_(venue), entry_(entry), plan_(plan), options_(options) {}

  // Means nothing if the venue was cancelled meanwhile.
  Finding Examine(const Candidate& candidate);

  // Why two results of one trial's inputs cannot both be right, if they cannot. Always null for a
  // model that does not repeat itself on the CPU kernels either.
  std::optional<std::string> FindChange(const Candidate& candidate, size_t trial,
                                        const TensorCopies& first, const TensorCopies& later);

  const Reference& reference();
  // What the reference had to leave out, since the last call.
  std::vector<std::string> TakeWarnings() { return std::exchange(warnings_, {}); }
  // For one session, with all trials.
  Session::Duration Allowance();

 private:
  // What a candidate gave for the first so many trials.
  struct Performance {
    Finding finding;
    std::vector<TensorCopies> results;
  };
  class Hearing;

  // The same for two instances that have had the same trials, so state is no excuse.
  std::optional<std::string> FindDisagreement(const Candidate& candidate, size_t trial,
                                              const TensorCopies& first, const TensorCopies& later);
  Performance Perform(const Candidate& candidate, const std::vector<Probe>& probes,
                      std::optional<size_t> count);
  Performance PerformOnce(const Candidate& candidate, const std::vector<Probe>& probes,
                          std::optional<size_t> count);

  const Venue& venue_;
  const EntryPoint& entry_;
  const ValidationPlan& plan_;
  const ValidationOptions& options_;
  std::unique_ptr<Reference> reference_;
  std::optional<int> nodes_;
  std::vector<std::string> warnings_;
};

}  // namespace gearbox
