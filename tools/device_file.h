// Files that describe devices: one flat JSON object of variables, or a fleet of them.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "configuration/driver.h"

namespace gearbox::tools {

inline constexpr size_t kMaxDeviceFileBytes = size_t{64} << 20;
inline constexpr size_t kMaxProfiles = 200'000;
inline constexpr size_t kMaxFactBytes = 4096;

struct Profile {
  int line = 1;  // Where it starts.
  DeviceFacts facts;
  // These two stand beside the facts, in the form {"device": {...}, "count": 3, "unit_id": "a"}.
  int64_t count = 1;
  std::optional<std::string> unit_id;
};

struct DeviceFile {
  std::vector<Profile> profiles;  // Never empty.
  // By its extension, or because it has more than one.
  bool is_fleet = false;
};

// Errors begin with the line and the column.
absl::StatusOr<std::vector<Profile>> ParseProfiles(absl::string_view bytes);

// Errors begin with the path, the line and the column.
absl::StatusOr<DeviceFile> LoadDeviceFile(const std::string& path);

}  // namespace gearbox::tools
