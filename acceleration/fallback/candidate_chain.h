#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "acceleration/execution/executor.h"
#include "acceleration/failure.h"
#include "acceleration/validation/validator.h"

namespace gearbox {

// A candidate that has passed validation and is set up.
struct ActiveCandidate {
  size_t position = 0;  // In its chain.
  const Candidate* candidate = nullptr;
  std::unique_ptr<Executor> executor;
  std::set<std::string> validated_signatures;
};

// A launch's candidates, in the order in which to try them. Copies share nothing that changes, so
// one may be used on another thread.
class CandidateChain {
 public:
  struct Request {
    Layout layout;
    ValidationWait wait;
    size_t begin = 0;
    size_t end = SIZE_MAX;
    // Go on after a failure even if the settings would not, since an earlier one has allowed it.
    bool past_failures = false;
    // Only the candidates that start at once: built-in CPU code that needs no validation first.
    bool only_instant = false;
    bool is_quiet = false;  // Failures are not logged.
    const std::atomic<bool>* is_cancelled = nullptr;
  };

  struct Selection {
    std::optional<ActiveCandidate> active;
    std::vector<Failure> failures;
    // The candidates that failed on these shapes, and may take others.
    std::vector<size_t> refused_shapes;
    // The first that was passed over because its verdict is not known yet.
    std::optional<size_t> pending;
  };

  // Borrows all three.
  CandidateChain(LaunchContext& launch, Validator& validator, ModelInstance& instance);

  LaunchContext& launch() const { return *launch_; }
  Validator& validator() const { return *validator_; }
  ModelInstance& instance() const { return *instance_; }
  const std::vector<const Candidate*>& candidates() const { return order_; }

  // Puts the candidates in order of speed, if the settings ask for that. False if that order is not
  // known by the end of the wait.
  bool Rank(const EntryShapes& graph, const ValidationWait& wait);

  // The first candidate that passes validation and can be set up.
  Selection Select(const Request& request) const;

  // Validates what has not been, and prepares the executor. kDeadlineExceeded in a failure means
  // that a verdict is not known yet.
  std::optional<Failure> Prepare(ActiveCandidate& active, const Layout& layout,
                                 const ValidationWait& wait) const;

  // Whether it gets a child process, if one can be started.
  bool IsIsolated(const Candidate& candidate) const;

  // For a forked child, in which drivers do not work, and whose parent keeps its own children.
  void LeaveOutDrivers() { leaves_out_drivers_ = true; }
  bool IsLostToFork(const Candidate& candidate) const {
    return leaves_out_drivers_ && (!launch_->IsBuiltInCpu(candidate) || IsIsolated(candidate));
  }
  // Why a candidate cannot be used any more, whatever the shapes.
  std::optional<Failure> WhyBarred(const Candidate& candidate) const;

 private:
  std::optional<Failure> Validate(ActiveCandidate& active, const Layout& layout,
                                  const ValidationWait& wait) const;
  std::optional<Failure> SetUp(ActiveCandidate& active, const Request& request) const;
  absl::StatusOr<std::unique_ptr<Executor>> CreateExecutor(const Candidate& candidate,
                                                           const EntryPoint& entry) const;
  bool NeedsNodes(const Layout& layout) const;

  LaunchContext* launch_;
  Validator* validator_;
  ModelInstance* instance_;
  std::vector<const Candidate*> order_;
  bool leaves_out_drivers_ = false;
};

}  // namespace gearbox
