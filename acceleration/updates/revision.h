// What tells the revisions of a policy apart. Settings of other types have revision 0.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "configuration/settings.h"

namespace gearbox {

int64_t RevisionOf(const Settings& settings);
std::string_view PolicyNameOf(const Settings& settings);
// In seconds since 1970, or kNeverExpires.
int64_t ExpiryOf(const Settings& settings);

// A fingerprint of what the settings say. Their encoding and their signatures do not change it.
std::string ContentOf(const Settings& settings);

// Fails if `update` has a lower revision than `held`, or the same one with other content. Settings
// without revisions replace each other freely. Errors call `held` by `description`.
absl::Status CheckOrder(const Settings& update, const Settings& held, const char* description);

}  // namespace gearbox
