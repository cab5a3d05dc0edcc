// The order of one subgraph's command buffers, and the waits for them.

#pragma once

#include <memory>
#include <vector>

#include "delegates/gpu/vulkan/allocator.h"

namespace gearbox::gpu::vulkan {

// A command buffer that waits for all earlier ones, and whose results the host can then read.
class CommandBuffer {
 public:
  explicit CommandBuffer(const Context& context) : context_(context) {}

  // Forgets what it held.
  absl::Status Begin();
  // Later commands wait for the earlier ones, and see what those wrote.
  void Barrier() const;
  absl::Status End() const;

  VkCommandBuffer get() const { return buffer_; }

 private:
  const Context& context_;
  Handle<VkCommandPool> pool_;
  VkCommandBuffer buffer_ = VK_NULL_HANDLE;
};

// Collects work, and hands it to the device in one submission.
class Stream {
 public:
  explicit Stream(const Context& context) : context_(context) {}

  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  // `commands` must stay until the next Finish.
  absl::Status Add(const CommandBuffer& commands);
  // The ranges are of one size, and are kept for as long as is needed. Copies that follow each
  // other must not depend on each other.
  absl::Status Copy(const Range& from, const Range& to);
  // Later copies wait for the earlier ones.
  absl::Status EndCopies();

  absl::Status WaitFor(VkSemaphore semaphore);
  // Starts the work so far. Either object may be null.
  absl::Status Signal(VkSemaphore semaphore, VkFence fence);
  // Waits for what Signal started. Adding work does that too, since its command buffers may be
  // reused.
  absl::Status Settle();
  // Whatever the result, no work is left, on the host or on the device.
  absl::Status Finish();

 private:
  absl::Status Start();
  absl::Status Submit(const VkSubmitInfo& submission, VkFence fence) const;
  void HandOver(const Range& range, bool is_taken) const;
  void Forget();

  const Context& context_;
  Handle<VkFence> fence_;
  std::vector<VkCommandBuffer> waiting_;
  // For copies. They are recorded anew after each Finish.
  std::vector<std::unique_ptr<CommandBuffer>> copiers_;
  size_t used_copiers_ = 0;
  bool is_copying_ = false;
  bool is_running_ = false;
  std::vector<std::shared_ptr<Allocation>> kept_;
};

}  // namespace gearbox::gpu::vulkan
