// Remembers what drivers said of themselves, and which of them killed the process when asked.

#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "configuration/driver.h"

namespace gearbox {

// The answer that was remembered for `driver` under the same `stamp`, or else that of `probe`.
// After it has crashed or hung two processes, fails without calling it. If `state_dir` is empty
// or unusable, simply calls it.
absl::StatusOr<DeviceFacts> ProbeOnce(const std::string& state_dir, const std::string& driver,
                                      const std::string& stamp,
                                      const std::function<absl::StatusOr<DeviceFacts>()>& probe);

}  // namespace gearbox
