#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "configuration/settings.h"

namespace gearbox {

// What an app accepts in place of the settings that it shipped. It holds when an update arrives,
// and again whenever a stored one is opened. See docs/updates.md. Fields may be added.
struct UpdateOptions {
  // What an update may load, beside the libraries that the shipped settings name. Each is a library
  // as an update would spell it, or a folder of them.
  std::vector<std::string> libraries;
  // Where it may keep caches and other files, beside the folders that the shipped settings name.
  std::vector<std::string> folders;

  // Refuses an update by returning an error. RequireSignature makes one.
  std::function<absl::Status(const Settings& update)> verify;

  // For expiry, if the app knows the time better than the device does. It is called before each run
  // under a policy that expires.
  std::function<std::chrono::system_clock::time_point()> clock;
};

}  // namespace gearbox
