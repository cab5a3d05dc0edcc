// Finding an OpenCL device.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "delegates/gpu/device/info.h"
#include "delegates/gpu/opencl/api.h"

namespace gearbox::gpu::opencl {

struct FoundDevice {
  Api api;
  cl_platform_id platform = nullptr;
  cl_device_id id = nullptr;
  DeviceInfo info;
  bool is_stand_in = false;
};

// ChooseDevice's choice, under GEARBOX_OPENCL_DEVICE, among those with OpenCL 1.2 and a compiler.
absl::StatusOr<FoundDevice> FindDevice();

// See DeviceApi::stamp.
std::string DriverStamp();

}  // namespace gearbox::gpu::opencl
