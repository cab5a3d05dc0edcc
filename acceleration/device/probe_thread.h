// Asks a driver on another thread, so that one that hangs cannot hang the app. The caller's thread
// also keeps whatever graphics context it has.

#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "configuration/driver.h"

namespace gearbox {

// Fails if `probe` has not returned after ten seconds. Its thread is then left behind, and until it
// returns, calls for the same `driver` fail at once.
absl::StatusOr<DeviceFacts> ProbeWithDeadline(const std::string& driver,
                                              std::function<absl::StatusOr<DeviceFacts>()> probe);

}  // namespace gearbox
