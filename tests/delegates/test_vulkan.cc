// A Vulkan loader that forwards to the one that TEST_VULKAN_LOADER names. See test_driver.h.

#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>
// After the core.
#include <vulkan/vulkan_android.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <vector>

#include "delegates/gpu/vulkan/functions.h"
#include "tests/delegates/test_driver.h"

#define REAL(name) reinterpret_cast<PFN_##name>(Find(#name))

namespace gearbox::testing {
namespace {

constexpr char kHardwareBuffers[] =
    VK_ANDROID_EXTERNAL_MEMORY_ANDROID_HARDWARE_BUFFER_EXTENSION_NAME;
constexpr char kHostMemory[] = VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME;

DriverControls& controls = TestDriverState()->controls;

struct Access {
  VkDescriptorBufferInfo range;
  bool is_write;
};

struct Kept {
  VkInstance instance = VK_NULL_HANDLE;
  std::map<VkInstance, VkDebugUtilsMessengerEXT> messengers;
  // Made-up times follow from the pipeline and the grid.
  std::map<VkPipeline, size_t> hashes;
  size_t last_hash = 0;
  std::map<VkDescriptorSet, std::vector<Access>> bound;
  std::map<VkCommandBuffer, std::vector<Access>> since_barrier;
};

Kept& kept = *new Kept;

bool IsPosed(bool control, std::string_view pose) {
  const char* chosen = std::getenv("TEST_VULKAN_POSE");
  return control || (chosen != nullptr && chosen == pose);
}
bool IsPhone() { return IsPosed(controls.poses_as_phone, "phone"); }
bool IsDesktop() { return IsPosed(controls.poses_as_desktop, "desktop"); }
bool IsBare() { return IsPosed(controls.poses_as_bare, "bare"); }

PFN_vkVoidFunction Find(const char* name, VkInstance instance = kept.instance) {
  static void* const kLibrary = dlopen(std::getenv("TEST_VULKAN_LOADER"), RTLD_NOW);
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(kLibrary, "vkGetInstanceProcAddr"))(
      instance, name);
}

template <typename T>
T* Linked(const void* chain, VkStructureType type) {
  const auto* link = static_cast<const VkBaseInStructure*>(chain);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<T*>(const_cast<VkBaseInStructure*>(link));
}

void Note(const char* finding) {
  TestDriverState()->findings += finding;
  std::fprintf(stderr, "%s\n", finding);
}

VkBool32 NoteFinding(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                     VkDebugUtilsMessageTypeFlagsEXT /*type*/,
                     const VkDebugUtilsMessengerCallbackDataEXT* finding, void* /*data*/) {
  Note(finding->pMessage);
  return VK_FALSE;
}

VkResult CreateInstance(const VkInstanceCreateInfo* given, const VkAllocationCallbacks* allocator,
                        VkInstance* instance) {
  VkInstanceCreateInfo info = *given;
  const char* const extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  info.enabledExtensionCount = 1;
  info.ppEnabledExtensionNames = &extension;
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(Find("vkCreateInstance", nullptr));
  const VkResult result = create(&info, allocator, instance);
  if (result != VK_SUCCESS) return result;
  kept.instance = *instance;
  const VkDebugUtilsMessengerCreateInfoEXT messenger = {
      VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      nullptr,
      0,
      VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
          VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      NoteFinding};
  return REAL(vkCreateDebugUtilsMessengerEXT)(*instance, &messenger, nullptr,
                                              &kept.messengers[*instance]);
}

void DestroyInstance(VkInstance instance, const VkAllocationCallbacks* allocator) {
  REAL(vkDestroyDebugUtilsMessengerEXT)(instance, kept.messengers[instance], nullptr);
  REAL(vkDestroyInstance)(instance, allocator);
  kept.messengers.erase(instance);
  kept.instance = kept.messengers.empty() ? VK_NULL_HANDLE : kept.messengers.begin()->first;
}

void GetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  REAL(vkGetPhysicalDeviceProperties)(device, properties);
  std::string name = controls.device_name;
  if (IsDesktop()) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (IsPhone() || IsBare()) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  if (IsPhone()) {
    if (name.empty()) name = "Adreno, in pose";
    VkPhysicalDeviceLimits& limits = properties->limits;
    limits.maxComputeWorkGroupInvocations = 128;
    limits.maxPerStageDescriptorStorageBuffers = 12;
    std::fill_n(limits.maxComputeWorkGroupCount, 3, 5);
  }
  if (!name.empty())
    std::snprintf(properties->deviceName, sizeof(properties->deviceName), "%s", name.c_str());
}

void GetPhysicalDeviceProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* all) {
  REAL(vkGetPhysicalDeviceProperties2)(device, all);
  auto* dots = Linked<VkPhysicalDeviceShaderIntegerDotProductProperties>(
      all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES);
  if (dots != nullptr && (IsPhone() || IsDesktop())) {
    dots->integerDotProduct4x8BitPackedSignedAccelerated = VK_TRUE;
  }
  auto* driver = Linked<VkPhysicalDeviceDriverProperties>(
      all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES);
  if (driver != nullptr && !controls.driver_version.empty()) {
    std::snprintf(driver->driverInfo, sizeof(driver->driverInfo), "%s",
                  controls.driver_version.c_str());
  }
}

void GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice device, uint32_t* count,
                                            VkQueueFamilyProperties* families) {
  REAL(vkGetPhysicalDeviceQueueFamilyProperties)(device, count, families);
  if (IsBare()) families[0].timestampValidBits = 0;
}

VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char* layer,
                                            uint32_t* count, VkExtensionProperties* found) {
  const VkResult result = REAL(vkEnumerateDeviceExtensionProperties)(device, layer, count, found);
  if (IsBare()) *count = 0;
  for (uint32_t index = 0; IsPhone() && found != nullptr && index < *count; ++index) {
    char* name = found[index].extensionName;
    if (std::strcmp(name, kHostMemory) == 0)
      std::snprintf(name, VK_MAX_EXTENSION_NAME_SIZE, "%s", kHardwareBuffers);
  }
  return result;
}

// The phone's hardware buffers are FakeHardwareBuffers, which lavapipe imports as the host's
// memory.

VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo* given,
                      const VkAllocationCallbacks* allocator, VkDevice* device) {
  VkDeviceCreateInfo info = *given;
  std::vector<const char*> names(info.ppEnabledExtensionNames,
                                 info.ppEnabledExtensionNames + info.enabledExtensionCount);
  for (const char*& name : names)
    name = std::strcmp(name, kHardwareBuffers) == 0 ? kHostMemory : name;
  info.ppEnabledExtensionNames = names.data();
  return REAL(vkCreateDevice)(physical, &info, allocator, device);
}

VkResult GetAndroidHardwareBufferPropertiesANDROID(
    VkDevice /*device*/, const AHardwareBuffer* /*buffer*/,
    VkAndroidHardwareBufferPropertiesANDROID* properties) {
  properties->allocationSize = sizeof(FakeHardwareBuffer);
  properties->memoryTypeBits = 1;
  return VK_SUCCESS;
}

VkResult CreateBuffer(VkDevice device, const VkBufferCreateInfo* given,
                      const VkAllocationCallbacks* allocator, VkBuffer* buffer) {
  VkBufferCreateInfo info = *given;
  const VkExternalMemoryBufferCreateInfo host = {
      VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, nullptr,
      VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT};
  if (info.pNext != nullptr) info.pNext = &host;
  return REAL(vkCreateBuffer)(device, &info, allocator, buffer);
}

VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo* given,
                        const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
  VkMemoryAllocateInfo info = *given;
  VkImportMemoryHostPointerInfoEXT host = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
                                           nullptr,
                                           VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT};
  if (const auto* source = Linked<VkImportAndroidHardwareBufferInfoANDROID>(
          given, VK_STRUCTURE_TYPE_IMPORT_ANDROID_HARDWARE_BUFFER_INFO_ANDROID)) {
    host.pHostPointer = source->buffer;
    info.pNext = &host;
  }
  return REAL(vkAllocateMemory)(device, &info, allocator, memory);
}

VkResult CreatePipelineCache(VkDevice device, const VkPipelineCacheCreateInfo* info,
                             const VkAllocationCallbacks* allocator, VkPipelineCache* cache) {
  if (info->initialDataSize > 0) ++controls.seeded_pipeline_caches;
  return REAL(vkCreatePipelineCache)(device, info, allocator, cache);
}

VkResult CreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                const VkComputePipelineCreateInfo* info,
                                const VkAllocationCallbacks* allocator, VkPipeline* pipeline) {
  const VkResult result =
      REAL(vkCreateComputePipelines)(device, cache, count, info, allocator, pipeline);
  const VkSpecializationInfo& constants = *info->stage.pSpecializationInfo;
  kept.hashes[*pipeline] = std::hash<std::string_view>()(
      {static_cast<const char*>(constants.pData), constants.dataSize});
  return result;
}

void CmdBindPipeline(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline) {
  kept.last_hash = kept.hashes[pipeline];
  REAL(vkCmdBindPipeline)(commands, point, pipeline);
}

void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  if (IsPhone() && std::max({x, y, z}) > 5) std::abort();
  kept.last_hash = (kept.last_hash + x) * 1000003 + size_t{y} * 7919 + z;
  REAL(vkCmdDispatch)(commands, x, y, z);
}

// lavapipe runs one dispatch after another, and the validation layers do not follow arrays of
// buffers. So these three look for missing barriers between dispatches.

void UpdateDescriptorSets(VkDevice device, uint32_t count, const VkWriteDescriptorSet* writes,
                          uint32_t copy_count, const VkCopyDescriptorSet* copies) {
  std::vector<Access>& accesses = kept.bound[writes->dstSet] = {};
  for (const VkWriteDescriptorSet* write = writes; write != writes + count; ++write) {
    if (write->descriptorType != VK_DESCRIPTOR_TYPE_STORAGE_BUFFER) continue;
    for (uint32_t index = 0; index < write->descriptorCount; ++index) {
      accesses.push_back({write->pBufferInfo[index], write->dstBinding == 1});
    }
  }
  REAL(vkUpdateDescriptorSets)(device, count, writes, copy_count, copies);
}

void CmdBindDescriptorSets(VkCommandBuffer commands, VkPipelineBindPoint point,
                           VkPipelineLayout layout, uint32_t first, uint32_t count,
                           const VkDescriptorSet* set, uint32_t offset_count,
                           const uint32_t* offsets) {
  std::vector<Access>& earlier = kept.since_barrier[commands];
  for (const auto& [own, is_write] : kept.bound[*set]) {
    for (const auto& [other, was_write] : earlier) {
      if ((is_write || was_write) && own.buffer == other.buffer &&
          own.offset < other.offset + other.range && other.offset < own.offset + own.range) {
        Note("Validation Error: a barrier is missing between two dispatches");
      }
    }
  }
  earlier.insert(earlier.end(), kept.bound[*set].begin(), kept.bound[*set].end());
  REAL(vkCmdBindDescriptorSets)(commands, point, layout, first, count, set, offset_count, offsets);
}

template <typename... Arguments>
void CmdPipelineBarrier(VkCommandBuffer commands, Arguments... arguments) {
  if (controls.drops_barriers) return;
  kept.since_barrier.erase(commands);
  REAL(vkCmdPipelineBarrier)(commands, arguments...);
}

VkResult GetQueryPoolResults(VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count,
                             size_t bytes, void* data, VkDeviceSize stride,
                             VkQueryResultFlags flags) {
  const VkResult result =
      REAL(vkGetQueryPoolResults)(device, pool, first, count, bytes, data, stride, flags);
  auto* ticks = static_cast<uint64_t*>(data);
  if (IsPhone() || IsDesktop()) ticks[1] = ticks[0] + 1000 + kept.last_hash % 9001;
  if (controls.fastest_recording > 0) {
    const bool wins = controls.calls_by_function["vkCreateQueryPool"] == controls.fastest_recording;
    ticks[1] = ticks[0] + (wins ? 1000 : 2000);
  }
  return result;
}

template <typename Function, typename... Arguments>
auto Watch(std::string_view name, Function function, Arguments... arguments) {
  const auto begins = [name](std::string_view word) { return name.substr(0, word.size()) == word; };
  DriverState& state = *TestDriverState();
  const std::lock_guard<std::mutex> lock(state.mutex);
  ++controls.calls_by_function[std::string(name)];
  if constexpr (std::is_void_v<decltype(function(arguments...))>) {
    if (begins("vkDestroy") || begins("vkFree")) --state.live_objects;
    function(arguments...);
  } else {
    if (++controls.calls == controls.failing_call) {
      controls.failed_function = name;
      return VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    const VkResult result = function(arguments...);
    if (result == VK_SUCCESS && (begins("vkCreate") || name == "vkAllocateMemory")) {
      ++state.live_objects;
    }
    return result;
  }
}

PFN_vkVoidFunction LookUp(std::string_view name) {
#define OFFER(function, implementation)                                                       \
  if (name == #function) {                                                                    \
    return reinterpret_cast<PFN_vkVoidFunction>(                                              \
        static_cast<PFN_##function>([](auto... arguments) {                                   \
          return Watch(                                                                       \
              #function, [](auto... rest) { return implementation(rest...); }, arguments...); \
        }));                                                                                  \
  }
#define REPLACE(function) OFFER(vk##function, function)
#define FORWARD(function) OFFER(vk##function, REAL(vk##function))
  REPLACE(AllocateMemory)
  REPLACE(CmdBindDescriptorSets)
  REPLACE(CmdBindPipeline)
  REPLACE(CmdDispatch)
  REPLACE(CmdPipelineBarrier)
  REPLACE(CreateBuffer)
  REPLACE(CreateComputePipelines)
  REPLACE(CreateDevice)
  REPLACE(CreateInstance)
  REPLACE(CreatePipelineCache)
  REPLACE(DestroyInstance)
  REPLACE(EnumerateDeviceExtensionProperties)
  REPLACE(GetAndroidHardwareBufferPropertiesANDROID)
  REPLACE(GetPhysicalDeviceProperties)
  REPLACE(GetPhysicalDeviceProperties2)
  REPLACE(GetPhysicalDeviceQueueFamilyProperties)
  REPLACE(GetQueryPoolResults)
  REPLACE(UpdateDescriptorSets)
  FORWARD(GetPhysicalDeviceCooperativeMatrixPropertiesKHR)
  GEARBOX_VULKAN_FUNCTIONS(FORWARD)
  return nullptr;
}

}  // namespace
}  // namespace gearbox::testing

gearbox::testing::DriverState* TestDriverState() {
  static auto* const kState = new gearbox::testing::DriverState;
  return kState;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  const PFN_vkVoidFunction watched = gearbox::testing::LookUp(name);
  return watched != nullptr ? watched : gearbox::testing::Find(name, instance);
}
