// The life of the updates to one app's shipped settings, for one model. docs/updates.md has the
// rules. The store holds the latest update, in one of these states, and the last good one.
//
//   From              Event                                       To
//   any               a background job stores a higher revision   kNew
//   any               a runner changes over to a higher revision  kOnTrial
//   any               a runner changes over, without revisions    kGood
//   kNew              a launch                                    kOnTrial
//   kOnTrial          a launch, after those of three processes    kGood
//   kOnTrial          a crash, or a fault that UpdateTrial finds  kRolledBack
//   the first three   its time has come                           kExpired
//
// An update that is rolled back or expired stays as the latest, so that neither it nor a lower
// revision is taken again, whatever the clock does. Nothing that is stored is trusted: it is
// verified at each reading, and what fails that has no say in the order of revisions either.
//
// A job that names no model stores its update in a file for all models. Each model copies it from
// there to its own file, and tries it for itself.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "acceleration/service_options.h"
#include "acceleration/updates/options.h"
#include "acceleration/updates/stored_updates.h"
#include "acceleration/updates/trial.h"

namespace gearbox {

// Thread-safe, and several processes may share its folder. Without a folder, or with one that
// cannot be written, it remembers for as long as it lives.
class UpdateStore {
 public:
  using State = StoredUpdates::State;

  struct Choice {
    // The updates to try before the shipped settings, best first.
    std::vector<Settings> updates;
    // Null unless the first is on trial.
    std::shared_ptr<UpdateTrial> trial;
  };

  struct Admission {
    bool is_in_rollout = true;
    bool is_held = false;  // The same revision is shipped or stored already.
    std::shared_ptr<UpdateTrial> trial;
  };

  // Borrows the first three. `model` gives the model's identity, or "" for all models. It is asked
  // only if there is an update.
  UpdateStore(const Settings& shipped, const ServiceOptions& service, const UpdateOptions& options,
              std::function<std::string()> model);

  // For a launch, which it counts.
  Choice Choose();

  // Whether `update` may replace what there is. A refusal is logged, and nothing else changes.
  absl::StatusOr<Admission> Admit(const Settings& update);
  // Makes an admitted update the latest. Fails if a higher one has come since, or if the state
  // folder cannot be written.
  absl::Status Put(const Settings& update, State state, std::string_view reason = "");
  // Does nothing unless `update` is the latest, and on trial.
  void RollBack(const Settings& update, std::string_view reason);

  // Rollbacks and warnings since the last call.
  std::vector<Event> TakeEvents();

  // In seconds since 1970.
  int64_t Now() const;

 private:
  absl::Status Edit(absl::FunctionRef<void(StoredUpdates&)> edit);
  std::string PathOf(const std::string& model) const;
  const std::string& OwnPath();
  StoredUpdates Read(const std::string& path);
  void ForOtherModels(absl::FunctionRef<void(const StoredUpdates&)> visit);
  void Review(StoredUpdates& held);
  void SetState(StoredUpdates& held, State state, std::string_view reason);

  absl::Status CheckContent(const Settings& update) const;
  bool IsUsable(const std::optional<Settings>& stored);
  absl::StatusOr<bool> IsInRollout(const Settings& update) const;
  absl::StatusOr<Admission> Examine(const Settings& update, bool& is_repeat);
  uint64_t TrialId(const Settings& update);

  void Warn(std::string_view what, const absl::Status& cause);
  void Log(const char* event, const Settings& update, std::string_view reason);

  const Settings& shipped_;
  const ServiceOptions& service_;
  const UpdateOptions& options_;
  const std::function<std::string()> model_;
  const std::string state_dir_;  // Empty if nothing is kept.

  std::mutex mutex_;  // For what follows.
  std::string own_path_;
  StoredUpdates held_;  // As the last edit left it.
  bool is_unsaved_ = false;
  std::vector<Event> events_;
};

}  // namespace gearbox
