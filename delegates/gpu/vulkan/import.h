#pragma once

#include <memory>

#include "delegates/gpu/vulkan/allocator.h"

namespace gearbox::gpu::vulkan {

// The app's buffer, as a BufferRange.
absl::StatusOr<std::unique_ptr<DeviceBuffer>> Import(const Context& context,
                                                     const GpuBuffer& buffer);

}  // namespace gearbox::gpu::vulkan
