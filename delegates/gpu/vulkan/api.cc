#include "delegates/gpu/vulkan/api.h"

#include "base/os.h"
#include "base/shared_library.h"
#include "base/status_macros.h"
#include "base/system.h"

namespace gearbox::gpu::vulkan {
namespace {

const char* ErrorName(VkResult result) {
#define GEARBOX_NAME(error) \
  case error:               \
    return #error;
  switch (result) {
    GEARBOX_NAME(VK_ERROR_OUT_OF_HOST_MEMORY)
    GEARBOX_NAME(VK_ERROR_OUT_OF_DEVICE_MEMORY)
    GEARBOX_NAME(VK_ERROR_INITIALIZATION_FAILED)
    GEARBOX_NAME(VK_ERROR_DEVICE_LOST)
    GEARBOX_NAME(VK_ERROR_INCOMPATIBLE_DRIVER)
    GEARBOX_NAME(VK_ERROR_INVALID_EXTERNAL_HANDLE)
    GEARBOX_NAME(VK_ERROR_TOO_MANY_OBJECTS)
    GEARBOX_NAME(VK_ERROR_UNKNOWN)
    default:
      return "";
  }
#undef GEARBOX_NAME
}

absl::StatusOr<std::unique_ptr<Api>> OpenInstance(const SharedLibrary& library) {
  auto api = std::make_unique<Api>();
  api->GetInstanceProcAddr =
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(library.Find<void>("vkGetInstanceProcAddr"));
  if (api->GetInstanceProcAddr == nullptr) return Unavailable("it lacks vkGetInstanceProcAddr");
  const char* missing = nullptr;
  const auto find = [&](const char* name) {
    const PFN_vkVoidFunction address = api->GetInstanceProcAddr(api->instance, name);
    if (address == nullptr) missing = name;
    return address;
  };
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(find("vkCreateInstance"));
  if (create == nullptr || find("vkEnumerateInstanceVersion") == nullptr) {
    return Unavailable("it has Vulkan 1.0, but 1.1 is needed");
  }
  VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO};
  application.pEngineName = "Gearbox";
  application.apiVersion = VK_API_VERSION_1_1;
  VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
  info.pApplicationInfo = &application;
  // Without this the loader hides MoltenVK.
  const char* const portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  if (kIsApple) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &portability;
  }
  VkInstance instance = VK_NULL_HANDLE;
  const VkResult result = create(&info, nullptr, &instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) return Unavailable("no driver is installed");
  GEARBOX_RETURN_IF_ERROR(Check(result, "vkCreateInstance"));
  api->instance = instance;
#define GEARBOX_FIND(name) api->name = reinterpret_cast<PFN_vk##name>(find("vk" #name));
  GEARBOX_VULKAN_FUNCTIONS(GEARBOX_FIND)
#undef GEARBOX_FIND
  if (missing != nullptr) return Unavailable("it lacks ", missing);
  return api;
}

}  // namespace

Api::~Api() {
  if (DestroyInstance != nullptr && EnterDriver().ok()) DestroyInstance(instance, nullptr);
}

std::vector<std::string> LibraryPaths() {
  if (std::string chosen = EnvironmentVariable("GEARBOX_VULKAN_LIBRARY"); !chosen.empty()) {
    return {std::move(chosen)};
  }
  if (kIsWindows) return {"vulkan-1.dll"};
  if (kIsApple) return {"libvulkan.1.dylib"};
  return {"libvulkan.so.1", "libvulkan.so"};
}

absl::StatusOr<std::unique_ptr<Api>> LoadApi() {
  GEARBOX_RETURN_IF_ERROR(EnterDriver());
  std::string reasons;
  for (const std::string& path : LibraryPaths()) {
    std::string error;
    if (const auto library = SharedLibrary::Open(path, error)) {
      absl::StatusOr<std::unique_ptr<Api>> api = OpenInstance(*library);
      // The other names lead to the same loader.
      if (api.ok()) return api;
      return Unavailable("Vulkan could not be used (", path, ": ", api.status().message(), ")");
    }
    absl::StrAppend(&reasons, reasons.empty() ? "" : "; ", error);
  }
  return Unavailable("no Vulkan library could be used (", reasons, ")");
}

absl::Status Check(VkResult result, const char* call) {
  // The other results that are not negative only say that a list was cut short.
  if (result >= VK_SUCCESS) return absl::OkStatus();
  const bool lacks_memory =
      result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return CallFailed(call, result, ErrorName(result), lacks_memory);
}

}  // namespace gearbox::gpu::vulkan
