// Finding an OpenCL device.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "delegates/gpu/cl/api.h"
#include "delegates/gpu/cl/device_info.h"

namespace gearbox::gpu::cl {

struct Device {
  Api api;
  cl_platform_id platform = nullptr;
  cl_device_id id = nullptr;
  DeviceInfo info;
};

// The first GPU with OpenCL 1.2 and a compiler. GEARBOX_OPENCL_DEVICE=any admits other devices when
// there is no GPU, and any other value picks a device by part of its name. Failures are
// kUnavailable.
absl::StatusOr<Device> FindDevice();

// Text that changes with the driver's files and with the variables that choose among drivers and
// devices. It loads nothing.
std::string DriverStamp();

}  // namespace gearbox::gpu::cl
