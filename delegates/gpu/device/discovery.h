// What finding a device is like in every API.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "delegates/gpu/device/info.h"

namespace gearbox::gpu {

// Adds what is known of a device by its name.
void ApplyQuirks(DeviceInfo& info);

struct DeviceChoice {
  size_t position;
  // It is no GPU, and nothing asked for it by name.
  bool is_stand_in;
};

// The first GPU. If the environment's `variable` is "any", other devices are admitted when there is
// no GPU, and any other value picks a device by part of its name. Failures are kUnavailable, and
// repeat `passed_over`, which says why other devices are not in the list.
absl::StatusOr<DeviceChoice> ChooseDevice(const char* api, const char* variable,
                                          const std::vector<DeviceInfo>& devices,
                                          std::string passed_over);

// A line for each variable, with its value.
std::string StampVariables(std::initializer_list<const char*> names);

}  // namespace gearbox::gpu
