// Inputs and outputs that stay on the GPU. docs/gpu-buffers.md has examples.
//
// Each function takes a delegate that GpuPlugin made, and fails for any other. Once a delegate has
// buffers, it and its interpreters are for one thread at a time.

#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <type_traits>

#include "absl/status/statusor.h"
#include "runtime/c/common.h"

namespace gearbox {

// An object of OpenCL, Vulkan or Android, whose headers this one does without.
struct GpuObject {
  GpuObject() = default;
  // Vulkan's handles are pointers, or integers in a 32-bit program.
  template <typename Handle>
  GpuObject(Handle handle) {
    if constexpr (std::is_pointer_v<Handle>) {
      bits = reinterpret_cast<uintptr_t>(handle);
    } else {
      bits = handle;
    }
  }

  template <typename Handle>
  Handle As() const {
    if constexpr (std::is_pointer_v<Handle>) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it was made from one.
      return reinterpret_cast<Handle>(static_cast<uintptr_t>(bits));
    } else {
      return bits;
    }
  }
  bool empty() const { return bits == 0; }

  uint64_t bits = 0;
};

enum class GpuApi : uint8_t { kOpenCl, kVulkan };

// What the app makes its buffers and fences in. These live as long as the delegate.
struct GpuContext {
  GpuApi api;
  GpuObject instance;         // VkInstance. Empty for OpenCL.
  GpuObject physical_device;  // VkPhysicalDevice, or cl_device_id.
  GpuObject device;           // VkDevice, or cl_context.
  // Only for Vulkan. The app may submit to the queue too, while it holds the mutex.
  GpuObject queue;
  uint32_t queue_family = 0;
  std::mutex* queue_mutex = nullptr;
};

absl::StatusOr<GpuContext> GetGpuContext(TfLiteDelegate* delegate);

// It holds a tensor from its start, laid out as in the host's memory.
struct GpuBuffer {
  enum Kind : uint8_t {
    kOpenCl,  // A cl_mem of the context.
    // A VkBuffer of the device, usable as a transfer's source and destination. The app keeps it
    // alive until it is released.
    kVulkan,
    // An AHardwareBuffer of the format BLOB, with the usage GPU_DATA_BUFFER. It needs Vulkan.
    kHardwareBuffer,
  };

  Kind kind;
  GpuObject object;
  size_t bytes;
};

// The handle is for Interpreter::SetBufferHandle. It lasts until it is released, or else as long as
// the delegate, and may go from one tensor to another.
absl::StatusOr<TfLiteBufferHandle> ImportGpuBuffer(TfLiteDelegate* delegate,
                                                   const GpuBuffer& buffer);
// Waits for any run that is still in progress.
absl::Status ReleaseGpuBuffer(TfLiteDelegate* delegate, TfLiteBufferHandle handle);

// All are optional. If one that tells of the end is given, a run need not wait for the GPU.
struct GpuFences {
  GpuObject wait_for;  // A binary VkSemaphore, or a cl_event.
  // For Vulkan: a binary VkSemaphore and a VkFence to signal at the end.
  GpuObject signal_semaphore;
  GpuObject signal_fence;
  // For OpenCL: receives a cl_event for the end, which the app releases.
  GpuObject* done_event = nullptr;
};

// The two halves of InvokeOnGpu.
absl::Status BeginGpuRun(TfLiteDelegate* delegate, const GpuFences& fences);
absl::Status EndGpuRun(TfLiteDelegate* delegate, const GpuFences& fences);

// Stands for Interpreter::Invoke once a tensor has a buffer. If the model fails, the reason goes to
// the interpreter's reporter, and the fences are signalled all the same.
template <typename Interpreter>
absl::Status InvokeOnGpu(Interpreter& interpreter, TfLiteDelegate* delegate,
                         const GpuFences& fences = {}) {
  absl::Status status = BeginGpuRun(delegate, fences);
  if (!status.ok()) return status;
  // An op that is left to the CPU then gets a copy of the buffer.
  for (const int index : interpreter.inputs()) {
    TfLiteTensor& input = *interpreter.tensor(index);
    if (input.buffer_handle != kTfLiteNullBufferHandle && input.delegate == delegate) {
      input.data_is_stale = true;
    }
  }
  if (interpreter.Invoke() != kTfLiteOk) status = absl::InternalError("the model's run failed");
  status.Update(EndGpuRun(delegate, fences));
  return status;
}

}  // namespace gearbox
