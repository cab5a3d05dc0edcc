#pragma once

#include <vector>

#include "delegates/gpu/device/device.h"
#include "delegates/gpu/vulkan/stream.h"

namespace gearbox::gpu::vulkan {

// Dispatches of Pipelines on BufferRanges, in one command buffer.
class Recording : public Commands {
 public:
  Recording(const Context& context, Stream& stream)
      : context_(context), api_(*context.api), stream_(stream), commands_(context) {}

  // The contents of the uniform buffer that Record needs: the numbers among the arguments.
  static std::vector<int32_t> PackArguments(const Context& context,
                                            absl::Span<const Dispatch> dispatches);
  absl::Status Record(absl::Span<const Dispatch> dispatches, Range arguments, bool is_timed);

  absl::Status Submit() override { return stream_.Add(commands_); }
  absl::StatusOr<std::chrono::nanoseconds> Time() override;

 private:
  absl::Status CreatePool(absl::Span<const Dispatch> dispatches);
  absl::StatusOr<VkDescriptorSet> Describe(const Dispatch& dispatch, size_t offset);
  void Launch(const Dispatch& dispatch, VkDescriptorSet set) const;

  const Context& context_;
  const Api& api_;
  Stream& stream_;
  Range arguments_;
  std::vector<Handle<VkBufferView>> images_;
  Handle<VkDescriptorPool> pool_;
  Handle<VkQueryPool> timestamps_;
  CommandBuffer commands_;
};

}  // namespace gearbox::gpu::vulkan
