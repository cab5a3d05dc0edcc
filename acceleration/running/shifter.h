#pragma once

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "acceleration/running/background_start.h"
#include "acceleration/running/guard.h"
#include "acceleration/running/ladder.h"
#include "acceleration/running/ports.h"
#include "acceleration/supervisor.h"
#include "runtime/model_state.h"

namespace gearbox {

// What stays the same when the back end changes, and even when the settings do.
struct Workspace {
  // `first` at its present shapes if it is not null, and the others as they were last used.
  Layout LayoutFor(const Ports* first) const;

  std::list<Ports> entries;
  // The model's state before the last run that could have been undone; and its present state
  // whenever there is no engine.
  ModelState state;
  // The entries that have been allocated, the latest first.
  std::vector<const Ports*> in_use;
};

// Runs a model under one set of settings, and shifts between its candidates. Use it from one thread
// at a time.
class Shifter {
 public:
  // Borrows `workspace`, `validation` and what `parts` points at.
  Shifter(std::unique_ptr<Supervisor> supervisor, EngineParts parts,
          const ValidationOptions& validation, Workspace& workspace);

  // Sets up the first candidate that works, without touching the workspace. Under INSTANT, and if
  // `may_hurry`, that is a stand-in while the rest goes on in the background.
  absl::Status Start(const Layout& layout, bool may_hurry, std::unique_ptr<Engine> spare);
  // After Start: takes on the workspace's ports and state.
  absl::Status TakeOver();
  // Brings the workspace's state up to date, for a successor.
  absl::Status SaveState();

  // A failure of either of these two leaves it fit for another try, with other shapes or inputs.
  absl::Status Allocate(Ports& ports);
  absl::Status Run(Ports& ports);
  void ResetState();
  // Under INSTANT, waits for the background work and shifts up.
  absl::Status Settle();

  Supervisor& supervisor() const { return *supervisor_; }

 private:
  // `validator` may be null.
  std::unique_ptr<Ladder> StandIns(LinkedValidator* validator) const;
  // Replaces the engine with the first that works from `position` on, in the workspace's state.
  bool ShiftTo(size_t position, Ports& ports, bool past_failures);
  void DropEngine();
  absl::Status Install(Ports* first);
  absl::Status FitPorts(Ports* first);
  std::optional<Attempt> RunOnce(Ports& ports);
  absl::Status Recover(Ports& ports, Attempt failure);
  absl::Status LeaveIfCondemned();
  void OnFailed(const Attempt& failure);

  const std::unique_ptr<Supervisor> supervisor_;
  EngineParts parts_;
  const ValidationOptions& validation_;
  Workspace& workspace_;

  std::unique_ptr<Ladder> ladder_;
  std::unique_ptr<Ladder> awaited_ladder_;  // While `ladder_` holds the stand-ins.
  size_t position_ = 0;                     // In use, or next to try if there is no engine.
  std::unique_ptr<Rung> rung_;
  std::unique_ptr<Guard> guard_;
  std::unique_ptr<BackgroundStart> background_;
};

}  // namespace gearbox
