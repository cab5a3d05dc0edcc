#include "acceleration/updates.h"

#include "acceleration/state/default_folder.h"
#include "acceleration/updates/revision.h"
#include "acceleration/updates/update_store.h"
#include "base/fingerprint.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

absl::StatusOr<UpdateResult> Store(UpdateStore& store, const Settings& update) {
  GEARBOX_ASSIGN_OR_RETURN(const UpdateStore::Admission admission, store.Admit(update));
  if (RevisionOf(update) == 0) {
    return Invalid("revision: is missing; a stored update must be a policy that has one");
  }
  if (!admission.is_in_rollout) return UpdateResult::kNotInRollout;
  GEARBOX_RETURN_IF_ERROR(store.Put(update, UpdateStore::State::kNew));
  return admission.is_held ? UpdateResult::kAlreadyHeld : UpdateResult::kStored;
}

}  // namespace

absl::StatusOr<UpdateResult> StoreUpdate(const Settings& shipped, const Settings& update,
                                         const RunnerOptions& options) {
  if (options.state_dir.empty() || options.state_dir == kNoStateDir) {
    return Invalid("an update can be stored only in a state_dir of the app's own");
  }
  UpdateStore store(shipped, options, options.updates, [&options] {
    return options.model_name.empty() ? "" : Fingerprint(options.model_name);
  });
  absl::StatusOr<UpdateResult> result = Store(store, update);
  for (const Event& event : store.TakeEvents()) {
    if (options.on_event) options.on_event(event);
  }
  return result;
}

}  // namespace gearbox
