#include "delegates/gpu/vulkan/stream.h"

#include <utility>

#include "base/status_macros.h"

namespace gearbox::gpu::vulkan {
namespace {

// The app may use the queue too, in any stage.
constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_MEMORY_WRITE_BIT;
constexpr VkAccessFlags kReads = VK_ACCESS_MEMORY_READ_BIT;

void AddBarrier(const Api& api, VkCommandBuffer buffer, VkPipelineStageFlags before,
                VkAccessFlags written, VkPipelineStageFlags after, VkAccessFlags accessed) {
  const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, written, accessed};
  api.CmdPipelineBarrier(buffer, before, after, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

}  // namespace

absl::Status CommandBuffer::Begin() {
  const Api& api = *context_.api;
  if (buffer_ == VK_NULL_HANDLE) {
    const VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                          VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                          context_.physical.queue_family};
    GEARBOX_RETURN_IF_ERROR(GEARBOX_VULKAN_CREATE(context_, CommandPool, pool, pool_));
    const VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                              nullptr, pool_.get(), VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                              1};
    GEARBOX_RETURN_IF_ERROR(Check(api.AllocateCommandBuffers(context_.device, &info, &buffer_),
                                  "vkAllocateCommandBuffers"));
  }
  const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  GEARBOX_RETURN_IF_ERROR(Check(api.BeginCommandBuffer(buffer_, &begin), "vkBeginCommandBuffer"));
  AddBarrier(api, buffer_, kStages, kWrites, kStages, kReads | kWrites);
  return absl::OkStatus();
}

void CommandBuffer::Barrier() const {
  constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  AddBarrier(*context_.api, buffer_, kCompute, VK_ACCESS_SHADER_WRITE_BIT, kCompute,
             VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
}

absl::Status CommandBuffer::End() const {
  AddBarrier(*context_.api, buffer_, kStages, kWrites, VK_PIPELINE_STAGE_HOST_BIT,
             VK_ACCESS_HOST_READ_BIT);
  return Check(context_.api->EndCommandBuffer(buffer_), "vkEndCommandBuffer");
}

Stream::~Stream() {
  if (EnterDriver().ok()) Settle().IgnoreError();
}

absl::Status Stream::Add(const CommandBuffer& commands) {
  GEARBOX_RETURN_IF_ERROR(Settle());
  GEARBOX_RETURN_IF_ERROR(EndCopies());
  waiting_.push_back(commands.get());
  return absl::OkStatus();
}

void Stream::HandOver(const Range& range, bool is_taken) const {
  if (!range.allocation->is_foreign) return;
  VkBufferMemoryBarrier barrier = {VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                   nullptr,
                                   kWrites,
                                   kReads | kWrites,
                                   context_.physical.queue_family,
                                   VK_QUEUE_FAMILY_FOREIGN_EXT,
                                   range.buffer(),
                                   0,
                                   VK_WHOLE_SIZE};
  if (is_taken) std::swap(barrier.srcQueueFamilyIndex, barrier.dstQueueFamilyIndex);
  context_.api->CmdPipelineBarrier(copiers_[used_copiers_]->get(), kStages, kStages, 0, 0, nullptr,
                                   1, &barrier, 0, nullptr);
}

absl::Status Stream::Copy(const Range& from, const Range& to) {
  GEARBOX_RETURN_IF_ERROR(Settle());
  if (!is_copying_) {
    if (used_copiers_ == copiers_.size())
      copiers_.push_back(std::make_unique<CommandBuffer>(context_));
    GEARBOX_RETURN_IF_ERROR(copiers_[used_copiers_]->Begin());
    is_copying_ = true;
  }
  const VkBufferCopy region = {from.offset, to.offset, from.bytes};
  for (const Range* range : {&from, &to}) HandOver(*range, true);
  context_.api->CmdCopyBuffer(copiers_[used_copiers_]->get(), from.buffer(), to.buffer(), 1,
                              &region);
  for (const Range* range : {&from, &to}) HandOver(*range, false);
  kept_.insert(kept_.end(), {from.allocation, to.allocation});
  return absl::OkStatus();
}

absl::Status Stream::EndCopies() {
  if (!std::exchange(is_copying_, false)) return absl::OkStatus();
  const absl::Status status = copiers_[used_copiers_]->End();
  if (status.ok()) {
    waiting_.push_back(copiers_[used_copiers_++]->get());
  } else {
    copiers_.resize(used_copiers_);
  }
  return status;
}

absl::Status Stream::Submit(const VkSubmitInfo& submission, VkFence fence) const {
  const std::lock_guard lock(context_.queue_mutex);
  return Check(context_.api->QueueSubmit(context_.queue, 1, &submission, fence), "vkQueueSubmit");
}

// A semaphore holds back all that is submitted later, and is signalled after all that was earlier.
absl::Status Stream::WaitFor(VkSemaphore semaphore) {
  return Submit({VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 1, &semaphore, &kStages}, VK_NULL_HANDLE);
}

absl::Status Stream::Signal(VkSemaphore semaphore, VkFence fence) {
  absl::Status status = Start();
  if (!status.ok()) Forget();
  VkSubmitInfo submission = {VK_STRUCTURE_TYPE_SUBMIT_INFO};
  submission.signalSemaphoreCount = semaphore != VK_NULL_HANDLE ? 1 : 0;
  submission.pSignalSemaphores = &semaphore;
  status.Update(Submit(submission, fence));
  return status;
}

absl::Status Stream::Start() {
  GEARBOX_RETURN_IF_ERROR(EndCopies());
  if (is_running_ || waiting_.empty()) return absl::OkStatus();
  if (fence_.get() == VK_NULL_HANDLE) {
    const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    GEARBOX_RETURN_IF_ERROR(GEARBOX_VULKAN_CREATE(context_, Fence, fence, fence_));
  }
  GEARBOX_RETURN_IF_ERROR(
      Check(context_.api->ResetFences(context_.device, 1, &fence_.get()), "vkResetFences"));
  VkSubmitInfo submission = {VK_STRUCTURE_TYPE_SUBMIT_INFO};
  submission.commandBufferCount = static_cast<uint32_t>(waiting_.size());
  submission.pCommandBuffers = waiting_.data();
  GEARBOX_RETURN_IF_ERROR(Submit(submission, fence_.get()));
  is_running_ = true;
  return absl::OkStatus();
}

absl::Status Stream::Settle() {
  if (!std::exchange(is_running_, false)) return absl::OkStatus();
  const Api& api = *context_.api;
  const absl::Status status = Check(
      api.WaitForFences(context_.device, 1, &fence_.get(), VK_TRUE, UINT64_MAX), "vkWaitForFences");
  if (!status.ok()) {
    // The work may still be running, and its buffers are about to go.
    const std::lock_guard lock(context_.queue_mutex);
    api.QueueWaitIdle(context_.queue);
  }
  Forget();
  return status;
}

absl::Status Stream::Finish() {
  absl::Status status = Start();
  if (status.ok()) return Settle();
  Forget();
  return status;
}

void Stream::Forget() {
  waiting_.clear();
  used_copiers_ = 0;
  kept_.clear();
}

}  // namespace gearbox::gpu::vulkan
