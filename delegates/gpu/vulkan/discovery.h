// Finding a Vulkan device, and opening it.

#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "delegates/gpu/device/info.h"
#include "delegates/gpu/vulkan/api.h"

namespace gearbox::gpu::vulkan {

// What only this API's code needs to know of a device.
struct PhysicalDevice {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  DeviceInfo info;
  VkPhysicalDeviceProperties properties = {};
  VkPhysicalDeviceMemoryProperties memory = {};
  // Those that it has, of the ones that Gearbox uses.
  std::vector<const char*> extensions;
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
  // It can be told to keep infinities, NaN and the sign of zero.
  bool keeps_special_values = false;
};

// An instance and one of its devices, which outlive all that is made in them.
struct Context {
  Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  std::unique_ptr<Api> api;
  PhysicalDevice physical;
  bool is_stand_in = false;

  // The rest is set by OpenDevice.
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  mutable std::mutex queue_mutex;  // Held for each call on the queue.
};

// ChooseDevice's choice, under GEARBOX_VULKAN_DEVICE, among those that can run the kernels.
absl::StatusOr<std::unique_ptr<Context>> FindDevice();
// With the features that its info promises.
absl::Status OpenDevice(Context& context);

// See DeviceApi::stamp.
std::string DriverStamp();

}  // namespace gearbox::gpu::vulkan
