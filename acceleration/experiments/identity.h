// The ids of units, logs and launches.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace gearbox::experiments {

// Where a state folder keeps everything about experiments.
inline std::string FolderIn(const std::string& state_dir) { return state_dir + "/experiments"; }

// 16 hexadecimal digits.
std::string RandomId();

// The unit id in `folder`, which is made on first use if `may_make`. Fails if it cannot be stored,
// since a unit with a new id at each launch would wander between arms.
absl::StatusOr<std::string> StoredUnitId(const std::string& folder, bool may_make);

// What events show of a unit id: the first 32 hexadecimal digits of its SHA-256. A fingerprint
// would not do, as that of a short text can be inverted.
std::string HashUnitId(std::string_view unit_id);

}  // namespace gearbox::experiments
