// Choosing between OpenCL and Vulkan.

#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "configuration/delegate_registry.h"
#include "delegates/gpu/device/device.h"

namespace gearbox::gpu {

// The device of the API that `name` names, or else GEARBOX_GPU_API. If both are empty, that of the
// first API that has a GPU, or else of the first that admits another kind of device.
absl::StatusOr<std::shared_ptr<Device>> OpenDevice(const std::string& name);

// Each API is probed apart, so that a driver that crashes hides only its own facts.
void RegisterDrivers(PluginRegistry& registry, const char* plugin);

}  // namespace gearbox::gpu
