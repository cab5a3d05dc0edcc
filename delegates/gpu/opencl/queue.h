#pragma once

#include <memory>

#include "delegates/gpu/device/device.h"
#include "delegates/gpu/opencl/api.h"

namespace gearbox::gpu::opencl {

// A device and the context on it, which outlive all that is made in them.
struct Context {
  Api api;
  cl_device_id device;
  Handle<cl_context> handle;
};

class KernelProgram : public Program {
 public:
  // Each dispatch has a kernel of its own, which keeps its arguments.
  virtual absl::StatusOr<Handle<cl_kernel>> NewKernel() const = 0;
};

absl::StatusOr<std::unique_ptr<DeviceBuffer>> Import(const Context& context,
                                                     const GpuBuffer& buffer);

// Its dispatches must be of KernelPrograms.
absl::StatusOr<std::unique_ptr<Queue>> NewQueue(const Context& context);

}  // namespace gearbox::gpu::opencl
