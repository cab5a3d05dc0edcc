#pragma once

#include <memory>

#include "delegates/gpu/device/device.h"
#include "delegates/gpu/vulkan/discovery.h"

namespace gearbox::gpu::vulkan {

// Its dispatches must be of Pipelines.
std::unique_ptr<Queue> NewQueue(const Context& context);

}  // namespace gearbox::gpu::vulkan
