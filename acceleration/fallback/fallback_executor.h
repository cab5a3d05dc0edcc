// The one state machine of fallback. It runs a model instance on the best candidate that works,
// and moves between the candidates of a chain.
//
//   kVacant   No executor. The instance holds the model's state, and `position_` says which
//             candidate to try first.
//   kUnbound  An executor holds the state, but the tensors have been resized or are another entry
//             point's.
//   kReady    A run can start.
//
//   From      Event                                        To
//   kVacant   Prepare finds a candidate                    kReady
//   kUnbound  Prepare succeeds, on it or on a better one   kReady
//   kUnbound  Prepare fails                                kVacant, and on from the next candidate
//   kReady    a resize                                     kUnbound
//   kReady    a run fails, or the guard rejects it         kVacant, and the run is repeated
//   any       the candidate is barred                      kVacant, from the next candidate
//   any       the background has a better candidate        kUnbound
//
// Moving on after a failure needs the settings' leave. If no candidate takes some shapes or inputs,
// they are the app's mistake: the call fails, and the next one starts from the same candidate.
//
// A failed delegate may have left a graph in any state, so nothing is undone. The instance keeps
// the tensors and a copy of the variables, and a fresh executor gets them.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "acceleration/fallback/background_selection.h"
#include "acceleration/fallback/candidate_chain.h"
#include "acceleration/fallback/guard.h"
#include "acceleration/fallback/shape_memory.h"
#include "base/fork_safety.h"

namespace gearbox {

// Use it from one thread at a time.
class FallbackExecutor {
 public:
  explicit FallbackExecutor(CandidateChain chain);
  ~FallbackExecutor();

  // Sets up the first candidate that works, without touching the instance. If a better one has to
  // be waited for, or under INSTANT, that is a stand-in while the rest goes on in the background.
  absl::Status Start(const Layout& layout, bool may_start_instantly);
  // After Start: takes on the instance's state.
  absl::Status TakeOver();
  // In place of those two, for a candidate that was selected elsewhere. Without an executor, it is
  // the first to be tried.
  void StartWith(ActiveCandidate active);

  bool IsReady() const { return state() == State::kReady; }
  // Whether it has the CPU kernels alone, and waits for nothing better.
  bool IsLeftOnCpu() const {
    return active_.executor != nullptr && active_.candidate->is_cpu() && !pending_ && !background_;
  }
  // A failure of either of these two leaves it fit for another try, with other shapes or inputs.
  absl::Status Prepare();
  // If the app stops the run, this gives kCancelled and the candidate stays. Its variables then
  // need RestoreState.
  absl::Status Run();
  // Waits for the background, and moves to its candidate.
  absl::Status Settle();

  // Brings the instance's copy of the state up to date.
  absl::Status SaveState();
  // Lets the next run be undone. That takes no copy if the executor keeps one.
  absl::Status SaveStateForUndo();
  // The instance's copy has been changed.
  void RestoreState();
  void TrimMemory();

 private:
  enum class State : uint8_t { kVacant, kUnbound, kReady };
  using Failures = std::vector<Failure>;

  State state() const;
  LaunchContext& launch() const { return chain_.launch(); }
  ModelInstance& instance() const { return chain_.instance(); }

  absl::Status HandleEvents();
  void HandleFork();
  bool Select(const CandidateChain::Request& request, Failures& failures);
  bool SelectAndBind(size_t begin, bool past_failures, Failures& failures);
  void SelectBetter(const Layout& layout);
  void Install(ActiveCandidate active);
  std::optional<Failure> Bind();
  void Vacate();
  void StartBackground(const Layout& layout);
  void Report(const Failure& failure, Failures& failures);
  std::optional<Failure> RunOnce();
  absl::Status Recover(const Failure& failure);

  CandidateChain chain_;
  size_t position_ = 0;
  ActiveCandidate active_;  // Has no executor while it is vacant.
  std::unique_ptr<Guard> guard_;
  bool is_idle_ = false;
  bool is_state_saved_ = true;

  ShapeMemory shape_memory_;
  std::optional<size_t> pending_;  // Where the background is to start.
  std::unique_ptr<BackgroundSelection> background_;
  ForkDetector fork_;
};

}  // namespace gearbox
