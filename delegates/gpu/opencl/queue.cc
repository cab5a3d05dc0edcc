// An OpenCL queue runs in order, so no events are needed, and a read is the only wait. OpenCL 1.2
// cannot record commands, so Commands are kernels with their arguments set.

#include "delegates/gpu/opencl/queue.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/status_macros.h"

namespace gearbox::gpu::opencl {
namespace {

// A driver may hold commands back until a flush, while the device idles.
constexpr size_t kFlushInterval = 16;

struct MemoryObject : DeviceBuffer {
  Handle<cl_mem> handle;
  // Several parts are put together here, so that they take one transfer.
  std::vector<char> staging;
};

size_t EndOf(absl::Span<const HostPart> parts) { return parts.back().offset + parts.back().bytes; }

absl::Status FinishQueue(const Api& api, cl_command_queue queue) {
  return Check(api.Finish(queue), "clFinish");
}

class Kernels : public Commands {
 public:
  // `timed_queue` may be null.
  Kernels(const Context& context, cl_command_queue queue, cl_command_queue timed_queue)
      : context_(context), api_(context.api), queue_(queue), timed_queue_(timed_queue) {}

  absl::Status Add(const Dispatch& dispatch) {
    Launch& launch = launches_.emplace_back();
    launch.label = dispatch.label();
    launch.group = dispatch.group;
    for (size_t axis = 0; axis < 3; ++axis) {
      launch.grid[axis] = dispatch.groups[axis] * dispatch.group[axis];
    }
    GEARBOX_ASSIGN_OR_RETURN(launch.kernel,
                             static_cast<const KernelProgram*>(dispatch.program)->NewKernel());
    for (cl_uint position = 0; position < dispatch.buffers.size(); ++position) {
      const Argument& argument = dispatch.step->arguments[position];
      const auto* buffer = static_cast<const MemoryObject*>(dispatch.buffers[position]);
      cl_mem memory = buffer != nullptr ? buffer->handle.get() : nullptr;
      if (position == 0 && dispatch.variant->image) {
        GEARBOX_ASSIGN_OR_RETURN(launch.image, ImageOver(memory, *dispatch.variant->image));
        memory = launch.image.get();
      }
      const size_t words = argument.type == Argument::kInt4 ? 4 : 1;
      const cl_int code =
          buffer != nullptr
              ? api_.SetKernelArg(launch.kernel.get(), position, sizeof(cl_mem), &memory)
              : api_.SetKernelArg(launch.kernel.get(), position, words * sizeof(int32_t),
                                  argument.words.data());
      GEARBOX_RETURN_IF_ERROR(Check(code, "clSetKernelArg"));
    }
    return absl::OkStatus();
  }

  absl::Status Submit() override {
    for (size_t index = 0; index < launches_.size(); ++index) {
      GEARBOX_RETURN_IF_ERROR(Enqueue(launches_[index], queue_, nullptr));
      if (index % kFlushInterval == 0 && index + 1 < launches_.size()) {
        GEARBOX_RETURN_IF_ERROR(Check(api_.Flush(queue_), "clFlush"));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::chrono::nanoseconds> Time() override {
    GEARBOX_RETURN_IF_ERROR(FinishQueue(api_, queue_));
    cl_event event = nullptr;
    GEARBOX_RETURN_IF_ERROR(Enqueue(launches_.front(), timed_queue_, &event));
    const Handle<cl_event> owned(event, api_.ReleaseEvent);
    GEARBOX_RETURN_IF_ERROR(FinishQueue(api_, timed_queue_));
    const auto read = [&](cl_profiling_info moment, cl_ulong& time) {
      return Check(api_.GetEventProfilingInfo(event, moment, sizeof(time), &time, nullptr),
                   "clGetEventProfilingInfo");
    };
    cl_ulong start = 0;
    cl_ulong end = 0;
    GEARBOX_RETURN_IF_ERROR(read(CL_PROFILING_COMMAND_START, start));
    GEARBOX_RETURN_IF_ERROR(read(CL_PROFILING_COMMAND_END, end));
    return std::chrono::nanoseconds(std::max(start, end) - start);
  }

 private:
  struct Launch {
    Handle<cl_mem> image;
    Handle<cl_kernel> kernel;
    Size3 grid;
    Size3 group;
    std::string label;
  };

  absl::StatusOr<Handle<cl_mem>> ImageOver(cl_mem buffer, const Image& image) const {
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    if (image.storage == Storage::kHalf) format.image_channel_data_type = CL_HALF_FLOAT;
    cl_image_desc description = {CL_MEM_OBJECT_IMAGE1D_BUFFER, image.texels};
    description.buffer = buffer;
    return Create("clCreateImage", api_.CreateImage, api_.ReleaseMemObject, context_.handle.get(),
                  CL_MEM_READ_ONLY, &format, &description, nullptr);
  }

  absl::Status Enqueue(const Launch& launch, cl_command_queue queue, cl_event* event) const {
    return At(launch.label, Check(api_.EnqueueNDRangeKernel(queue, launch.kernel.get(), 3, nullptr,
                                                            launch.grid.data(), launch.group.data(),
                                                            0, nullptr, event),
                                  "clEnqueueNDRangeKernel"));
  }

  const Context& context_;
  const Api& api_;
  cl_command_queue queue_;
  cl_command_queue timed_queue_;
  std::vector<Launch> launches_;
};

class CommandQueue : public Queue {
 public:
  explicit CommandQueue(const Context& context) : context_(context), api_(context.api) {}

  absl::Status Open() { return Open(queue_, 0); }

  absl::StatusOr<std::unique_ptr<DeviceBuffer>> NewBuffer(Buffer::Role /*role*/, size_t bytes,
                                                          void* contents) override {
    auto buffer = std::make_unique<MemoryObject>();
    const cl_mem_flags flags =
        contents != nullptr ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE;
    GEARBOX_ASSIGN_OR_RETURN(buffer->handle,
                             Create("clCreateBuffer", api_.CreateBuffer, api_.ReleaseMemObject,
                                    context_.handle.get(), flags, bytes, contents));
    return buffer;
  }

  absl::StatusOr<std::unique_ptr<DeviceBuffer>> NewView(const DeviceBuffer& whole, size_t offset,
                                                        size_t bytes) override {
    auto view = std::make_unique<MemoryObject>();
    const cl_buffer_region region = {offset, bytes};
    GEARBOX_ASSIGN_OR_RETURN(
        view->handle, Create("clCreateSubBuffer", api_.CreateSubBuffer, api_.ReleaseMemObject,
                             static_cast<const MemoryObject&>(whole).handle.get(),
                             CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region));
    return view;
  }

  absl::Status Write(DeviceBuffer& buffer, absl::Span<const HostPart> parts) override {
    auto& memory = static_cast<MemoryObject&>(buffer);
    const HostPart whole = Span(memory, parts);
    if (parts.size() > 1) {
      for (const HostPart& part : parts) {
        std::memcpy(&memory.staging[part.offset], part.data, part.bytes);
      }
    }
    return Check(api_.EnqueueWriteBuffer(queue_.get(), memory.handle.get(), CL_FALSE, whole.offset,
                                         whole.bytes, whole.data, 0, nullptr, nullptr),
                 "clEnqueueWriteBuffer");
  }

  absl::Status Read(DeviceBuffer& buffer, absl::Span<const HostPart> parts) override {
    auto& memory = static_cast<MemoryObject&>(buffer);
    const HostPart whole = Span(memory, parts);
    GEARBOX_RETURN_IF_ERROR(
        Check(api_.EnqueueReadBuffer(queue_.get(), memory.handle.get(), CL_TRUE, whole.offset,
                                     whole.bytes, whole.data, 0, nullptr, nullptr),
              "clEnqueueReadBuffer"));
    if (parts.size() > 1) {
      for (const HostPart& part : parts) {
        std::memcpy(part.data, &memory.staging[part.offset], part.bytes);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Commands>> Record(absl::Span<const Dispatch> dispatches,
                                                   bool is_timed) override {
    // Profiling slows a queue down, so it has one of its own.
    if (is_timed && timed_queue_.get() == nullptr) {
      GEARBOX_RETURN_IF_ERROR(Open(timed_queue_, CL_QUEUE_PROFILING_ENABLE));
    }
    auto kernels = std::make_unique<Kernels>(context_, queue_.get(), timed_queue_.get());
    for (const Dispatch& dispatch : dispatches) {
      GEARBOX_RETURN_IF_ERROR(At(dispatch.label(), kernels->Add(dispatch)));
    }
    return kernels;
  }

  absl::Status Copy(const DeviceBuffer& from, size_t from_offset, const DeviceBuffer& to,
                    size_t to_offset, size_t bytes) override {
    return Check(
        api_.EnqueueCopyBuffer(queue_.get(), static_cast<const MemoryObject&>(from).handle.get(),
                               static_cast<const MemoryObject&>(to).handle.get(), from_offset,
                               to_offset, bytes, 0, nullptr, nullptr),
        "clEnqueueCopyBuffer");
  }

  absl::Status WaitFor(GpuObject fence) override {
    auto* const event = fence.As<cl_event>();
    return Check(api_.EnqueueBarrierWithWaitList(queue_.get(), 1, &event, nullptr),
                 "clEnqueueBarrierWithWaitList");
  }

  absl::Status Signal(const GpuFences& fences) override {
    cl_event event = nullptr;
    GEARBOX_RETURN_IF_ERROR(Check(api_.EnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &event),
                                  "clEnqueueMarkerWithWaitList"));
    *fences.done_event = event;
    return Check(api_.Flush(queue_.get()), "clFlush");
  }

  absl::Status Finish() override {
    if (timed_queue_.get() != nullptr)
      GEARBOX_RETURN_IF_ERROR(FinishQueue(api_, timed_queue_.get()));
    return FinishQueue(api_, queue_.get());
  }

 private:
  absl::Status Open(Handle<cl_command_queue>& queue, cl_command_queue_properties properties) {
    GEARBOX_ASSIGN_OR_RETURN(
        queue, Create("clCreateCommandQueue", api_.CreateCommandQueue, api_.ReleaseCommandQueue,
                      context_.handle.get(), context_.device, properties));
    return absl::OkStatus();
  }

  // The host's side of one transfer of all the parts.
  static HostPart Span(MemoryObject& memory, absl::Span<const HostPart> parts) {
    if (parts.size() == 1) return parts.front();
    memory.staging.resize(std::max(memory.staging.size(), EndOf(parts)));
    const size_t first = parts.front().offset;
    return {&memory.staging[first], first, EndOf(parts) - first};
  }

  const Context& context_;
  const Api& api_;
  Handle<cl_command_queue> queue_;
  Handle<cl_command_queue> timed_queue_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<DeviceBuffer>> Import(const Context& context,
                                                     const GpuBuffer& buffer) {
  if (buffer.kind != GpuBuffer::kOpenCl) {
    return Invalid("the delegate uses OpenCL, and so takes only a cl_mem");
  }
  const Api& api = context.api;
  auto* const memory = buffer.object.As<cl_mem>();
  const auto read = [&](cl_mem_info what, size_t room, void* value) {
    return Check(api.GetMemObjectInfo(memory, what, room, value, nullptr), "clGetMemObjectInfo");
  };
  size_t bytes = 0;
  cl_context owner = nullptr;
  GEARBOX_RETURN_IF_ERROR(read(CL_MEM_SIZE, sizeof(bytes), &bytes));
  GEARBOX_RETURN_IF_ERROR(read(CL_MEM_CONTEXT, sizeof(cl_context), static_cast<void*>(&owner)));
  if (owner != context.handle.get()) return Invalid("the cl_mem is not of the delegate's context");
  if (bytes < buffer.bytes) return Invalid("the cl_mem has ", bytes, " bytes, not ", buffer.bytes);
  GEARBOX_RETURN_IF_ERROR(Check(api.RetainMemObject(memory), "clRetainMemObject"));
  auto imported = std::make_unique<MemoryObject>();
  imported->handle = Handle<cl_mem>(memory, api.ReleaseMemObject);
  return imported;
}

absl::StatusOr<std::unique_ptr<Queue>> NewQueue(const Context& context) {
  auto queue = std::make_unique<CommandQueue>(context);
  GEARBOX_RETURN_IF_ERROR(queue->Open());
  return queue;
}

}  // namespace gearbox::gpu::opencl
