#include "delegates/gpu/vulkan/import.h"

// It needs none of Android's own headers.
#include <vulkan/vulkan_android.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/status_macros.h"

namespace gearbox::gpu::vulkan {
namespace {

// The memory holds a reference to the hardware buffer.
absl::Status ImportHardwareBuffer(const Context& context, const GpuBuffer& given,
                                  Allocation& allocation) {
  constexpr char kCall[] = "vkGetAndroidHardwareBufferPropertiesANDROID";
  const Api& api = *context.api;
  const std::vector<const char*>& extensions = context.physical.extensions;
  const auto is_needed = [](const char* name) {
    return std::strcmp(name, VK_ANDROID_EXTERNAL_MEMORY_ANDROID_HARDWARE_BUFFER_EXTENSION_NAME) ==
           0;
  };
  const auto describe = reinterpret_cast<PFN_vkGetAndroidHardwareBufferPropertiesANDROID>(
      api.GetInstanceProcAddr(api.instance, kCall));
  if (describe == nullptr || std::none_of(extensions.begin(), extensions.end(), is_needed)) {
    return Unsupported("'", context.physical.info.name, "' cannot import an AHardwareBuffer");
  }
  auto* const hardware = given.object.As<AHardwareBuffer*>();
  VkAndroidHardwareBufferPropertiesANDROID properties = {
      VK_STRUCTURE_TYPE_ANDROID_HARDWARE_BUFFER_PROPERTIES_ANDROID};
  GEARBOX_RETURN_IF_ERROR(Check(describe(context.device, hardware, &properties), kCall));
  if (properties.allocationSize < given.bytes) {
    return Invalid("the AHardwareBuffer has ", properties.allocationSize, " bytes, not ",
                   given.bytes);
  }

  const VkExternalMemoryBufferCreateInfo external = {
      VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, nullptr,
      VK_EXTERNAL_MEMORY_HANDLE_TYPE_ANDROID_HARDWARE_BUFFER_BIT_ANDROID};
  const VkBufferCreateInfo buffer = {
      VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, &external, 0, given.bytes,
      VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  GEARBOX_RETURN_IF_ERROR(GEARBOX_VULKAN_CREATE(context, Buffer, buffer, allocation.buffer));
  const VkMemoryDedicatedAllocateInfo dedicated = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                                   nullptr, VK_NULL_HANDLE,
                                                   allocation.buffer.get()};
  const VkImportAndroidHardwareBufferInfoANDROID source = {
      VK_STRUCTURE_TYPE_IMPORT_ANDROID_HARDWARE_BUFFER_INFO_ANDROID, &dedicated, hardware};
  VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &source,
                                 properties.allocationSize};
  GEARBOX_ASSIGN_OR_RETURN(memory.memoryTypeIndex,
                           ChooseMemoryType(context, properties.memoryTypeBits, 0, 0));
  GEARBOX_RETURN_IF_ERROR(Create("vkAllocateMemory", api.AllocateMemory, api.FreeMemory,
                                 context.device, memory, allocation.memory));
  allocation.is_foreign = true;
  return Check(
      api.BindBufferMemory(context.device, allocation.buffer.get(), allocation.memory.get(), 0),
      "vkBindBufferMemory");
}

}  // namespace

absl::StatusOr<std::unique_ptr<DeviceBuffer>> Import(const Context& context,
                                                     const GpuBuffer& buffer) {
  auto allocation = std::make_shared<Allocation>();
  if (buffer.kind == GpuBuffer::kHardwareBuffer) {
    GEARBOX_RETURN_IF_ERROR(ImportHardwareBuffer(context, buffer, *allocation));
  } else if (buffer.kind == GpuBuffer::kVulkan) {
    allocation->buffer = Handle<VkBuffer>(context.device, buffer.object.As<VkBuffer>(), nullptr);
    VkMemoryRequirements needs;
    context.api->GetBufferMemoryRequirements(context.device, allocation->buffer.get(), &needs);
    if (needs.size < buffer.bytes) {
      return Invalid("the VkBuffer has at most ", needs.size, " bytes, not ", buffer.bytes);
    }
  } else {
    return Invalid("the delegate uses Vulkan, and so takes no cl_mem");
  }
  auto imported = std::make_unique<BufferRange>();
  imported->range = {std::move(allocation), 0, buffer.bytes};
  return imported;
}

}  // namespace gearbox::gpu::vulkan
