// The file that holds a model's updates. Each change rewrites it whole and atomically, so a kill
// leaves the state before or after. docs/stored-formats.md has the layout.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "configuration/settings.h"

namespace gearbox {

// schema/state.fbs explains the fields.
struct StoredUpdates {
  // Stored by number.
  enum class State : uint8_t { kGood, kNew, kOnTrial, kRolledBack, kExpired };

  bool is_withdrawn() const { return state >= State::kRolledBack; }

  std::optional<Settings> latest;
  State state = State::kGood;
  std::string reason;
  uint32_t launches = 0;
  uint64_t last_process = 0;
  std::optional<Settings> last_good;
};

// Fails as ReadStoredFile does.
absl::StatusOr<StoredUpdates> ReadUpdates(const std::string& path);

// Equal for equal states, so that a caller can tell whether there is anything to write.
std::string PackUpdates(const StoredUpdates& updates);
// Also trims the file's folder.
absl::Status WriteUpdates(const std::string& path, const std::string& packed);

inline constexpr char kUpdatesSuffix[] = ".settings";

}  // namespace gearbox
