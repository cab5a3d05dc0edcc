// Cuts buffers out of a few large allocations, since a device may allow only 4096 of those.

#pragma once

#include <cstddef>
#include <memory>

#include "delegates/gpu/device/device.h"
#include "delegates/gpu/vulkan/discovery.h"

namespace gearbox::gpu::vulkan {

// Device memory, and one buffer over all of it.
struct Allocation {
  Handle<VkDeviceMemory> memory;
  Handle<VkBuffer> buffer;
  char* mapped = nullptr;  // Null unless the host can reach it. It is coherent then.
  size_t bytes = 0;
  size_t used = 0;
  // Other devices, such as a camera, use it too, so each use must take it over and hand it back.
  bool is_foreign = false;
};

// A part of an allocation, which is freed with the last of its parts.
struct Range {
  VkBuffer buffer() const { return allocation->buffer.get(); }
  char* mapped() const { return allocation->mapped + offset; }
  VkDescriptorBufferInfo descriptor() const { return {buffer(), offset, bytes}; }

  std::shared_ptr<Allocation> allocation;
  size_t offset = 0;
  size_t bytes = 0;
};

struct BufferRange : DeviceBuffer {
  Range range;
  // Where the host reads and writes it, if it cannot reach `range`. Otherwise empty.
  Range staging;
};

class Allocator {
 public:
  // Each has allocations of its own, so that weights do not keep old tensors' memory alive.
  enum Use : uint8_t { kScratch, kConstants, kHostWrites, kHostReads, kUses };

  explicit Allocator(const Context& context) : context_(context) {}

  // The host can reach the last two uses, and the constants of a device that shares its memory.
  absl::StatusOr<Range> Allocate(Use use, size_t bytes);

 private:
  absl::StatusOr<std::shared_ptr<Allocation>> NewAllocation(Use use, size_t bytes) const;

  const Context& context_;
  std::weak_ptr<Allocation> open_[kUses];
};

// The first of the `allowed` types that has all the `wanted` properties, or else all those
// `required`.
absl::StatusOr<uint32_t> ChooseMemoryType(const Context& context, uint32_t allowed,
                                          VkMemoryPropertyFlags required,
                                          VkMemoryPropertyFlags wanted);

}  // namespace gearbox::gpu::vulkan
