// Keeps an update to the libraries and folders that its app has chosen.
//
// Settings reach the file system in two ways. Some fields have a known use: a library is loaded, or
// a file or folder is written. The rest is text for a plugin or a vendor's delegate, whose meaning
// is unknown here. Such text counts as a path if it or its key looks like one.

#pragma once

#include "absl/status/status.h"
#include "acceleration/updates/options.h"
#include "configuration/settings.h"

namespace gearbox {

// Fails for the first path in `update` that neither `shipped` nor `options` allows for that use.
absl::Status CheckPaths(const Settings& update, const Settings& shipped,
                        const UpdateOptions& options);

}  // namespace gearbox
