// The device interface over OpenCL 1.2.

#pragma once

#include "delegates/gpu/device/device.h"

namespace gearbox::gpu::opencl {

extern const DeviceApi kDeviceApi;

}  // namespace gearbox::gpu::opencl
