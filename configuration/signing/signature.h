// Has an app accept only the updates that its publisher has signed:
//
//   options.updates.verify = gearbox::RequireSignature({kCurrentKey, kNextKey});
//
// `gearbox settings keygen` makes keys, and `gearbox settings sign` signs. See docs/updates.md.

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "configuration/settings.h"

namespace gearbox {

// Each key is the text of a .pub file, or its middle line. A signature by any one of them is
// enough. If there are none, or one is malformed, every update is refused with that reason.
std::function<absl::Status(const Settings&)> RequireSignature(
    const std::vector<std::string>& public_keys);

}  // namespace gearbox
