// Vulkan 1.1, loaded at run time.

#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "delegates/gpu/device/driver_calls.h"
#include "delegates/gpu/vulkan/functions.h"

namespace gearbox::gpu::vulkan {

// An instance and its functions. The library is never unloaded.
struct Api {
  Api() = default;
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;
  ~Api();

  VkInstance instance = VK_NULL_HANDLE;
  PFN_vkGetInstanceProcAddr GetInstanceProcAddr = nullptr;
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define GEARBOX_VULKAN_MEMBER(name) PFN_vk##name name = nullptr;
  GEARBOX_VULKAN_FUNCTIONS(GEARBOX_VULKAN_MEMBER)
#undef GEARBOX_VULKAN_MEMBER
};

// Where the loader may be, in the order of trying: only GEARBOX_VULKAN_LIBRARY if that is set.
std::vector<std::string> LibraryPaths();

// kUnavailable, with the reasons, if there is no loader with Vulkan 1.1 and a driver.
absl::StatusOr<std::unique_ptr<Api>> LoadApi();

// Turns the result of the function `call` into a status, and notes a failure for TakeLastError. A
// lack of memory is kResourceExhausted.
absl::Status Check(VkResult result, const char* call);

// Owns an object of a device.
template <typename T>
class Handle {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, T, const VkAllocationCallbacks*);

  Handle() = default;
  Handle(VkDevice device, T object, Destroy destroy)
      : device_(device), object_(object), destroy_(destroy) {}
  Handle(Handle&& other) noexcept { *this = std::move(other); }
  Handle& operator=(Handle&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(object_, other.object_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Handle() {
    if (destroy_ != nullptr && EnterDriver().ok()) destroy_(device_, object_, nullptr);
  }

  const T& get() const { return object_; }

 private:
  VkDevice device_ = VK_NULL_HANDLE;
  T object_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
};

// Calls a function of the usual form, such as vkCreateBuffer, and gives `handle` its object.
template <typename T, typename Function, typename Info>
absl::Status Create(const char* call, Function create, typename Handle<T>::Destroy destroy,
                    VkDevice device, const Info& info, Handle<T>& handle) {
  T object = VK_NULL_HANDLE;
  absl::Status status = Check(create(device, &info, nullptr, &object), call);
  if (status.ok()) handle = Handle<T>(device, object, destroy);
  return status;
}

// GEARBOX_VULKAN_CREATE(context, Buffer, info, handle)
#define GEARBOX_VULKAN_CREATE(context, type, info, handle)                            \
  Create("vkCreate" #type, (context).api->Create##type, (context).api->Destroy##type, \
         (context).device, info, handle)

}  // namespace gearbox::gpu::vulkan
