#include "delegates/gpu/vulkan/allocator.h"

#include "base/status_macros.h"

namespace gearbox::gpu::vulkan {
namespace {

// Buffers up to a quarter of this size share allocations of this size.
constexpr size_t kSharedBytes[Allocator::kUses] = {1 << 20, 4 << 20, 1 << 18, 1 << 18};

constexpr VkMemoryPropertyFlags kReachable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

}  // namespace

absl::StatusOr<uint32_t> ChooseMemoryType(const Context& context, uint32_t allowed,
                                          VkMemoryPropertyFlags required,
                                          VkMemoryPropertyFlags wanted) {
  const VkPhysicalDeviceMemoryProperties& memory = context.physical.memory;
  for (const VkMemoryPropertyFlags flags : {required | wanted, required}) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      const bool is_allowed = ((allowed >> type) & 1) != 0;
      if (is_allowed && (memory.memoryTypes[type].propertyFlags & flags) == flags) return type;
    }
  }
  return Unsupported("the device has no type of memory for a buffer");
}

absl::StatusOr<Range> Allocator::Allocate(Use use, size_t bytes) {
  const size_t alignment = context_.physical.info.buffer_alignment;
  const size_t room = (bytes + alignment - 1) / alignment * alignment;
  const bool shares = room <= kSharedBytes[use] / 4;
  std::shared_ptr<Allocation> allocation = shares ? open_[use].lock() : nullptr;
  if (allocation == nullptr || allocation->bytes - allocation->used < room) {
    GEARBOX_ASSIGN_OR_RETURN(allocation, NewAllocation(use, shares ? kSharedBytes[use] : bytes));
    if (shares) open_[use] = allocation;
  }
  const size_t offset = allocation->used;
  allocation->used += room;
  return Range{std::move(allocation), offset, bytes};
}

absl::StatusOr<std::shared_ptr<Allocation>> Allocator::NewAllocation(Use use, size_t bytes) const {
  const Api& api = *context_.api;
  auto allocation = std::make_shared<Allocation>();
  allocation->bytes = bytes;
  VkBufferCreateInfo buffer = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO};
  buffer.size = bytes;
  buffer.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                 VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                 VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  GEARBOX_RETURN_IF_ERROR(GEARBOX_VULKAN_CREATE(context_, Buffer, buffer, allocation->buffer));
  VkMemoryRequirements needs;
  api.GetBufferMemoryRequirements(context_.device, allocation->buffer.get(), &needs);

  // A discrete card's memory that the host can reach is scarce, so there the host's own is used.
  const bool is_discrete = context_.physical.info.is_discrete;
  const bool is_mapped = use >= kHostWrites || (use == kConstants && !is_discrete);
  VkMemoryPropertyFlags wanted = is_mapped && is_discrete ? 0 : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  if (use == kHostReads) wanted = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size};
  GEARBOX_ASSIGN_OR_RETURN(
      memory.memoryTypeIndex,
      ChooseMemoryType(context_, needs.memoryTypeBits, is_mapped ? kReachable : 0, wanted));
  GEARBOX_RETURN_IF_ERROR(Create("vkAllocateMemory", api.AllocateMemory, api.FreeMemory,
                                 context_.device, memory, allocation->memory));
  GEARBOX_RETURN_IF_ERROR(Check(
      api.BindBufferMemory(context_.device, allocation->buffer.get(), allocation->memory.get(), 0),
      "vkBindBufferMemory"));
  if (!is_mapped) return allocation;
  void* mapped = nullptr;
  GEARBOX_RETURN_IF_ERROR(
      Check(api.MapMemory(context_.device, allocation->memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped),
            "vkMapMemory"));
  allocation->mapped = static_cast<char*>(mapped);
  return allocation;
}

}  // namespace gearbox::gpu::vulkan
