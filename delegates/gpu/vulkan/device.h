#pragma once

#include "delegates/gpu/device/device.h"

namespace gearbox::gpu::vulkan {

extern const DeviceApi kDeviceApi;

}  // namespace gearbox::gpu::vulkan
