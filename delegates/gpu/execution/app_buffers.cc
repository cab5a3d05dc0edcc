#include "delegates/gpu/execution/app_buffers.h"

#include "base/status_macros.h"

namespace gearbox::gpu {

void AppBuffers::Offer(const std::shared_ptr<Queue>& queue) {
  if (active_.expired()) active_ = queue;
}

absl::StatusOr<std::shared_ptr<Queue>> AppBuffers::Active() {
  if (std::shared_ptr<Queue> queue = active_.lock()) return queue;
  if (own_queue_ == nullptr) {
    GEARBOX_ASSIGN_OR_RETURN(own_queue_, device_->NewQueue());
  }
  active_ = own_queue_;
  return own_queue_;
}

absl::StatusOr<TfLiteBufferHandle> AppBuffers::Import(const GpuBuffer& buffer) {
  if (buffer.object.empty() || buffer.bytes == 0) return Invalid("the GPU buffer is null or empty");
  GEARBOX_ASSIGN_OR_RETURN(std::unique_ptr<DeviceBuffer> imported, device_->Import(buffer));
  entries_[next_handle_] = {std::move(imported), buffer.bytes};
  return next_handle_++;
}

absl::Status AppBuffers::Release(TfLiteBufferHandle handle) {
  if (entries_.count(handle) == 0) return Invalid("no GPU buffer has the handle ", handle);
  const std::shared_ptr<Queue> queue = active_.lock();
  absl::Status status = queue != nullptr ? queue->Finish() : absl::OkStatus();
  entries_.erase(handle);
  return status;
}

absl::Status AppBuffers::BeginRun(const GpuFences& fences) {
  const bool has_vulkans = !fences.signal_semaphore.empty() || !fences.signal_fence.empty();
  if (device_->Handles().api == GpuApi::kVulkan ? fences.done_event != nullptr : has_vulkans) {
    return Invalid("the delegate uses ", device_->api(), ", but the fences are for the other API");
  }
  if (!fences.wait_for.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(const std::shared_ptr<Queue> queue, Active());
    GEARBOX_RETURN_IF_ERROR(queue->WaitFor(fences.wait_for));
  }
  is_in_run_ = true;
  is_asynchronous_ = has_vulkans || fences.done_event != nullptr;
  return absl::OkStatus();
}

absl::Status AppBuffers::EndRun(const GpuFences& fences) {
  is_in_run_ = false;
  if (!std::exchange(is_asynchronous_, false)) return absl::OkStatus();
  GEARBOX_ASSIGN_OR_RETURN(const std::shared_ptr<Queue> queue, Active());
  return queue->Signal(fences);
}

absl::StatusOr<const DeviceBuffer*> AppBuffers::Find(const TfLiteTensor& tensor) const {
  const char* name = tensor.name != nullptr ? tensor.name : "";
  const auto entry = entries_.find(tensor.buffer_handle);
  if (entry == entries_.end()) {
    return Invalid("tensor '", name, "': no GPU buffer has the handle ", tensor.buffer_handle);
  }
  if (entry->second.bytes < tensor.bytes) {
    return Invalid("tensor '", name, "' has ", tensor.bytes, " bytes, but its GPU buffer has only ",
                   entry->second.bytes);
  }
  return entry->second.buffer.get();
}

absl::StatusOr<const DeviceBuffer*> AppBuffers::Use(const TfLiteTensor& tensor,
                                                    const std::shared_ptr<Queue>& queue) {
  // Ops on the CPU would read old inputs otherwise.
  if (!is_in_run_) return Invalid("a tensor has a GPU buffer, so run the model with InvokeOnGpu");
  const std::shared_ptr<Queue> earlier = std::exchange(active_, queue).lock();
  if (earlier != nullptr && earlier != queue) GEARBOX_RETURN_IF_ERROR(earlier->Finish());
  return Find(tensor);
}

absl::Status AppBuffers::CopyToHost(const TfLiteTensor& tensor) {
  GEARBOX_ASSIGN_OR_RETURN(const DeviceBuffer* buffer, Find(tensor));
  if (tensor.bytes == 0) return absl::OkStatus();
  GEARBOX_ASSIGN_OR_RETURN(const std::shared_ptr<Queue> queue, Active());
  GEARBOX_ASSIGN_OR_RETURN(const std::unique_ptr<DeviceBuffer> staging,
                           queue->NewBuffer(Buffer::Role::kDownload, tensor.bytes, nullptr));
  absl::Status status = queue->Copy(*buffer, 0, *staging, 0, tensor.bytes);
  if (status.ok()) status = queue->Read(*staging, {{tensor.data.data, 0, tensor.bytes}});
  status.Update(queue->Finish());
  return status;
}

absl::Status AppBuffers::CopyFromHost(const TfLiteTensor& tensor) {
  GEARBOX_ASSIGN_OR_RETURN(const DeviceBuffer* buffer, Find(tensor));
  if (tensor.bytes == 0) return absl::OkStatus();
  GEARBOX_ASSIGN_OR_RETURN(const std::shared_ptr<Queue> queue, Active());
  GEARBOX_ASSIGN_OR_RETURN(const std::unique_ptr<DeviceBuffer> staging,
                           queue->NewBuffer(Buffer::Role::kUpload, tensor.bytes, nullptr));
  absl::Status status = queue->Write(*staging, {{tensor.data.data, 0, tensor.bytes}});
  status.Update(queue->Finish());
  if (status.ok()) status = queue->Copy(*staging, 0, *buffer, 0, tensor.bytes);
  status.Update(queue->Finish());
  return status;
}

}  // namespace gearbox::gpu
