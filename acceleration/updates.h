// Takes a downloaded policy without opening a model, as a background job does. Gearbox never
// touches the network: the app fetches the bytes.
//
//   auto update = gearbox::Settings::FromFlatBuffer(downloaded);
//   if (!update.ok()) return update.status();
//   return gearbox::StoreUpdate(ShippedPolicy(), *update, options).status();
//
// docs/updates.md has the rules.

#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "acceleration/runner.h"
#include "configuration/settings.h"

namespace gearbox {

// More may be added.
enum class UpdateResult : uint8_t {
  kStored,
  kAlreadyHeld,   // The app ships this revision, or the device has it.
  kNotInRollout,  // It is staged to other devices, and nothing is stored.
};

// Has the next Runner::Open with `shipped` try `update`, which must be a policy with a revision.
// `options` are those that the app opens with. Without a model_name in them, the update is for
// every model that is opened with `shipped`. An error says why it is refused, and changes nothing.
//
// It is safe on any thread and in any process, also while the model runs. It does file I/O, and may
// wait a few seconds for another process.
absl::StatusOr<UpdateResult> StoreUpdate(const Settings& shipped, const Settings& update,
                                         const RunnerOptions& options);

}  // namespace gearbox
