// OpenCL 1.2, loaded at run time.

#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "delegates/gpu/device/driver_calls.h"

namespace gearbox::gpu::opencl {

// Every function that the delegate calls, without its prefix.
#define GEARBOX_OPENCL_FUNCTIONS(X) \
  X(BuildProgram)                   \
  X(CreateBuffer)                   \
  X(CreateCommandQueue)             \
  X(CreateContext)                  \
  X(CreateImage)                    \
  X(CreateKernel)                   \
  X(CreateProgramWithBinary)        \
  X(CreateProgramWithSource)        \
  X(CreateSubBuffer)                \
  X(EnqueueBarrierWithWaitList)     \
  X(EnqueueCopyBuffer)              \
  X(EnqueueMarkerWithWaitList)      \
  X(EnqueueNDRangeKernel)           \
  X(EnqueueReadBuffer)              \
  X(EnqueueWriteBuffer)             \
  X(Finish)                         \
  X(Flush)                          \
  X(GetDeviceIDs)                   \
  X(GetDeviceInfo)                  \
  X(GetEventProfilingInfo)          \
  X(GetKernelWorkGroupInfo)         \
  X(GetMemObjectInfo)               \
  X(GetPlatformIDs)                 \
  X(GetProgramBuildInfo)            \
  X(GetProgramInfo)                 \
  X(ReleaseCommandQueue)            \
  X(ReleaseContext)                 \
  X(ReleaseEvent)                   \
  X(ReleaseKernel)                  \
  X(ReleaseMemObject)               \
  X(ReleaseProgram)                 \
  X(RetainMemObject)                \
  X(SetKernelArg)

// The library is never unloaded, so these stay valid.
struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define GEARBOX_OPENCL_MEMBER(name) decltype(&::cl##name) name = nullptr;
  GEARBOX_OPENCL_FUNCTIONS(GEARBOX_OPENCL_MEMBER)
#undef GEARBOX_OPENCL_MEMBER
};

// Where OpenCL may be, in the order of trying: only GEARBOX_OPENCL_LIBRARY if that is set.
std::vector<std::string> LibraryPaths();

// Prefers an OpenCL that the process has already. kUnavailable, with the loader's reasons, if no
// library has every function and a platform.
absl::StatusOr<Api> LoadApi();

// Turns the result of the function `call` into a status, and notes a failure for TakeLastError. A
// lack of memory is kResourceExhausted.
absl::Status Check(cl_int code, const char* call);

// Owns a reference, as in Handle<cl_mem>(memory, api.ReleaseMemObject).
template <typename T>
class Handle {
 public:
  Handle() = default;
  Handle(T object, cl_int (*release)(T)) : object_(object, Releaser{release}) {}

  T get() const { return object_.get(); }

 private:
  struct Releaser {
    // A failure leaves nothing to do and no one to tell.
    void operator()(T object) const {
      if (EnterDriver().ok()) release(object);
    }
    cl_int (*release)(T);
  };

  std::unique_ptr<std::remove_pointer_t<T>, Releaser> object_;
};

// Calls a function that returns an object, and whose last parameter receives its result.
template <typename T, typename Function, typename... Arguments>
absl::StatusOr<Handle<T>> Create(const char* call, Function create, cl_int (*release)(T),
                                 Arguments... arguments) {
  cl_int code = CL_SUCCESS;
  T object = create(arguments..., &code);
  if (code == CL_SUCCESS && object != nullptr) return Handle<T>(object, release);
  return Check(code == CL_SUCCESS ? CL_OUT_OF_HOST_MEMORY : code, call);
}

}  // namespace gearbox::gpu::opencl
