// The buffers that an app has given to one delegate, and the fences around their use.

#pragma once

#include <map>
#include <memory>
#include <utility>

#include "delegates/gpu/device/device.h"
#include "runtime/c/common.h"

namespace gearbox::gpu {

// Each subgraph has a queue, and nothing orders one against another. So one at a time is *active*:
// it has the fences, and is drained before another touches the buffers.
class AppBuffers {
 public:
  explicit AppBuffers(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  // Before any other call.
  void SetDelegate(const TfLiteDelegate* delegate) { delegate_ = delegate; }
  // Makes a subgraph's queue the active one, unless there is one.
  void Offer(const std::shared_ptr<Queue>& queue);

  absl::StatusOr<TfLiteBufferHandle> Import(const GpuBuffer& buffer);
  absl::Status Release(TfLiteBufferHandle handle);

  absl::Status BeginRun(const GpuFences& fences);
  absl::Status EndRun(const GpuFences& fences);
  // The run in progress will tell the app of its end.
  bool is_asynchronous() const { return is_asynchronous_; }

  bool IsBound(const TfLiteTensor& tensor) const {
    return tensor.buffer_handle != kTfLiteNullBufferHandle && tensor.delegate == delegate_;
  }
  // For a run on `queue`, which becomes the active one.
  absl::StatusOr<const DeviceBuffer*> Use(const TfLiteTensor& tensor,
                                          const std::shared_ptr<Queue>& queue);

  // Between a tensor's memory and its buffer. Both wait.
  absl::Status CopyToHost(const TfLiteTensor& tensor);
  absl::Status CopyFromHost(const TfLiteTensor& tensor);

 private:
  struct Entry {
    std::unique_ptr<DeviceBuffer> buffer;
    size_t bytes;
  };

  absl::StatusOr<const DeviceBuffer*> Find(const TfLiteTensor& tensor) const;
  absl::StatusOr<std::shared_ptr<Queue>> Active();

  const std::shared_ptr<Device> device_;
  const TfLiteDelegate* delegate_ = nullptr;
  std::map<TfLiteBufferHandle, Entry> entries_;
  TfLiteBufferHandle next_handle_ = 0;
  std::shared_ptr<Queue> own_queue_;  // For when no subgraph has one.
  std::weak_ptr<Queue> active_;
  bool is_in_run_ = false;
  bool is_asynchronous_ = false;
};

}  // namespace gearbox::gpu
