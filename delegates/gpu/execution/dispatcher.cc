#include "delegates/gpu/execution/dispatcher.h"

#include <algorithm>

#include "base/status_macros.h"
#include "delegates/gpu/kernels/sources.h"
#include "delegates/gpu/plan/launch.h"

namespace gearbox::gpu {
namespace {

std::string BodyOf(KernelFile file) {
  switch (file) {
    case KernelFile::kConvolution:
      return absl::StrCat(kTileSource, kConvolutionSource);
    case KernelFile::kDepthwise:
      return kDepthwiseSource;
    case KernelFile::kGemm:
      return absl::StrCat(kWorkGroupSource, kTileSource, kGemmSource);
    case KernelFile::kImage:
      return kImageSource;
    case KernelFile::kMovement:
      return kMovementSource;
    case KernelFile::kReduction:
      return absl::StrCat(kWorkGroupSource, kReductionSource);
  }
  return "";
}

// Halves the longest sides until the group fits.
Size3 FitGroup(Size3 group, const Size3& max_extents, size_t max_size) {
  for (size_t axis = 0; axis < group.size(); ++axis) {
    while (group[axis] > std::max<size_t>(max_extents[axis], 1)) group[axis] /= 2;
  }
  while (group[0] * group[1] * group[2] > std::max<size_t>(max_size, 1)) {
    *std::max_element(group.begin(), group.end()) /= 2;
  }
  return group;
}

}  // namespace

std::string SourceOf(const Step& step, const Variant& variant) {
  return absl::StrCat(step.defines, variant.defines, kCommonSource, kFunctionsSource, step.epilogue,
                      BodyOf(step.file));
}

absl::StatusOr<Dispatch> Dispatcher::Bind(const Step& step, Choice choice) const {
  const cl::Api& api = context_.api();
  const DeviceInfo& device = context_.info();
  const Variant& variant = step.variants[choice.variant];
  Dispatch dispatch;
  GEARBOX_ASSIGN_OR_RETURN(dispatch.kernel,
                           context_.CreateKernel(SourceOf(step, variant), step.entry, folder_));
  cl_kernel kernel = dispatch.kernel.handle.get();
  cl_uint position = 0;
  for (const Argument& argument : step.arguments) {
    cl_mem buffer = argument.buffer >= 0 ? memory_.buffer(argument.buffer) : nullptr;
    const cl_int code =
        argument.buffer >= 0
            ? api.SetKernelArg(kernel, position, sizeof(cl_mem), &buffer)
            : api.SetKernelArg(kernel, position, argument.word_count * sizeof(int32_t),
                               argument.words.data());
    GEARBOX_RETURN_IF_ERROR(cl::Check(code, "clSetKernelArg"));
    ++position;
  }
  // A kernel that needs many registers allows less than the device does.
  size_t limit = 0;
  GEARBOX_RETURN_IF_ERROR(
      cl::Check(api.GetKernelWorkGroupInfo(kernel, context_.device(), CL_KERNEL_WORK_GROUP_SIZE,
                                           sizeof(limit), &limit, nullptr),
                "clGetKernelWorkGroupInfo"));
  dispatch.local = FitGroup(variant.groups[choice.group], device.max_group_extents,
                            std::min(limit, MaxGroupSize(device)));
  for (size_t axis = 0; axis < dispatch.local.size(); ++axis) {
    const size_t side = dispatch.local[axis];
    dispatch.global[axis] = (variant.grid[axis] + side - 1) / side * side;
  }
  return dispatch;
}

absl::Status Dispatcher::Enqueue(const Dispatch& dispatch, cl_event* event) const {
  return cl::Check(context_.api().EnqueueNDRangeKernel(queue_, dispatch.kernel.handle.get(), 3,
                                                       nullptr, dispatch.global.data(),
                                                       dispatch.local.data(), 0, nullptr, event),
                   "clEnqueueNDRangeKernel");
}

absl::StatusOr<std::chrono::nanoseconds> Dispatcher::Time(const Dispatch& dispatch) const {
  cl_event event = nullptr;
  GEARBOX_RETURN_IF_ERROR(Enqueue(dispatch, &event));
  const cl::Handle<cl_event> owned(event, context_.api().ReleaseEvent);
  GEARBOX_RETURN_IF_ERROR(Finish());
  const auto read = [&](cl_profiling_info moment, cl_ulong& time) {
    return cl::Check(
        context_.api().GetEventProfilingInfo(event, moment, sizeof(time), &time, nullptr),
        "clGetEventProfilingInfo");
  };
  cl_ulong start = 0;
  cl_ulong end = 0;
  GEARBOX_RETURN_IF_ERROR(read(CL_PROFILING_COMMAND_START, start));
  GEARBOX_RETURN_IF_ERROR(read(CL_PROFILING_COMMAND_END, end));
  return std::chrono::nanoseconds(std::max(start, end) - start);
}

absl::Status Dispatcher::Finish() const {
  return cl::Check(context_.api().Finish(queue_), "clFinish");
}

}  // namespace gearbox::gpu
