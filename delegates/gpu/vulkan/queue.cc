// On a device that shares the host's memory, the host writes inputs and weights where the kernels
// read them, and reads outputs where the kernels wrote them. A discrete card keeps those in its own
// memory, and each has a twin in the host's, with a copy between the two in the same submission as
// the kernels.

#include "delegates/gpu/vulkan/queue.h"

#include <cstring>
#include <utility>

#include "base/status_macros.h"
#include "delegates/gpu/vulkan/recording.h"

namespace gearbox::gpu::vulkan {
namespace {

// Weights are sent to a discrete card whenever this much is waiting.
constexpr size_t kMostStagedBytes = 32 << 20;

Range PartOf(const Range& range, size_t offset, size_t bytes) {
  return {range.allocation, range.offset + offset, bytes};
}

class VulkanQueue : public Queue {
 public:
  explicit VulkanQueue(const Context& context)
      : context_(context), allocator_(context), stream_(context) {}

  absl::StatusOr<std::unique_ptr<DeviceBuffer>> NewBuffer(Buffer::Role role, size_t bytes,
                                                          void* contents) override {
    auto buffer = std::make_unique<BufferRange>();
    if (role == Buffer::Role::kConstant) {
      GEARBOX_ASSIGN_OR_RETURN(buffer->range, NewConstant(Allocator::kConstants, bytes, contents));
      return buffer;
    }
    if (role != Buffer::Role::kScratch) {
      const auto use =
          role == Buffer::Role::kUpload ? Allocator::kHostWrites : Allocator::kHostReads;
      Range& reachable = is_discrete() ? buffer->staging : buffer->range;
      GEARBOX_ASSIGN_OR_RETURN(reachable, allocator_.Allocate(use, bytes));
    }
    if (buffer->range.allocation == nullptr) {
      GEARBOX_ASSIGN_OR_RETURN(buffer->range, allocator_.Allocate(Allocator::kScratch, bytes));
    }
    return buffer;
  }

  absl::StatusOr<std::unique_ptr<DeviceBuffer>> NewView(const DeviceBuffer& whole, size_t offset,
                                                        size_t bytes) override {
    auto view = std::make_unique<BufferRange>();
    view->range = PartOf(static_cast<const BufferRange&>(whole).range, offset, bytes);
    return view;
  }

  absl::Status Write(DeviceBuffer& buffer, absl::Span<const HostPart> parts) override {
    const auto& memory = static_cast<const BufferRange&>(buffer);
    GEARBOX_RETURN_IF_ERROR(stream_.Settle());
    for (const HostPart& part : parts) {
      std::memcpy(Reachable(memory) + part.offset, part.data, part.bytes);
      if (!is_discrete()) continue;
      GEARBOX_RETURN_IF_ERROR(stream_.Copy(PartOf(memory.staging, part.offset, part.bytes),
                                           PartOf(memory.range, part.offset, part.bytes)));
    }
    return absl::OkStatus();
  }

  absl::Status Read(DeviceBuffer& buffer, absl::Span<const HostPart> parts) override {
    const auto& memory = static_cast<const BufferRange&>(buffer);
    GEARBOX_RETURN_IF_ERROR(stream_.EndCopies());
    for (const HostPart& part : parts) {
      if (!is_discrete()) break;
      GEARBOX_RETURN_IF_ERROR(stream_.Copy(PartOf(memory.range, part.offset, part.bytes),
                                           PartOf(memory.staging, part.offset, part.bytes)));
    }
    GEARBOX_RETURN_IF_ERROR(Finish());
    for (const HostPart& part : parts) {
      std::memcpy(part.data, Reachable(memory) + part.offset, part.bytes);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Commands>> Record(absl::Span<const Dispatch> dispatches,
                                                   bool is_timed) override {
    const std::vector<int32_t> words = Recording::PackArguments(context_, dispatches);
    // They go with the plan, so they are kept apart from the weights.
    GEARBOX_ASSIGN_OR_RETURN(
        Range arguments, NewConstant(is_discrete() ? Allocator::kScratch : Allocator::kHostWrites,
                                     words.size() * sizeof(int32_t), words.data()));
    auto recording = std::make_unique<Recording>(context_, stream_);
    GEARBOX_RETURN_IF_ERROR(recording->Record(dispatches, std::move(arguments), is_timed));
    return recording;
  }

  absl::Status Copy(const DeviceBuffer& from, size_t from_offset, const DeviceBuffer& to,
                    size_t to_offset, size_t bytes) override {
    return stream_.Copy(PartOf(static_cast<const BufferRange&>(from).range, from_offset, bytes),
                        PartOf(static_cast<const BufferRange&>(to).range, to_offset, bytes));
  }

  absl::Status WaitFor(GpuObject fence) override {
    return stream_.WaitFor(fence.As<VkSemaphore>());
  }

  absl::Status Signal(const GpuFences& fences) override {
    return stream_.Signal(fences.signal_semaphore.As<VkSemaphore>(),
                          fences.signal_fence.As<VkFence>());
  }

  absl::Status Finish() override {
    staged_bytes_ = 0;
    return stream_.Finish();
  }

 private:
  bool is_discrete() const { return context_.physical.info.is_discrete; }

  char* Reachable(const BufferRange& memory) const {
    return (is_discrete() ? memory.staging : memory.range).mapped();
  }

  absl::StatusOr<Range> NewConstant(Allocator::Use use, size_t bytes, const void* contents) {
    GEARBOX_ASSIGN_OR_RETURN(Range range, allocator_.Allocate(use, bytes));
    if (!is_discrete()) {
      std::memcpy(range.mapped(), contents, bytes);
      return range;
    }
    GEARBOX_ASSIGN_OR_RETURN(const Range staging,
                             allocator_.Allocate(Allocator::kHostWrites, bytes));
    std::memcpy(staging.mapped(), contents, bytes);
    GEARBOX_RETURN_IF_ERROR(stream_.Copy(staging, range));
    staged_bytes_ += bytes;
    if (staged_bytes_ > kMostStagedBytes) GEARBOX_RETURN_IF_ERROR(Finish());
    return range;
  }

  const Context& context_;
  Allocator allocator_;
  Stream stream_;
  size_t staged_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Queue> NewQueue(const Context& context) {
  return std::make_unique<VulkanQueue>(context);
}

}  // namespace gearbox::gpu::vulkan
