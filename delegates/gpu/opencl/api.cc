#include "delegates/gpu/opencl/api.h"

#include <utility>

#include "absl/functional/function_ref.h"
#include "base/os.h"
#include "base/platform.h"
#include "base/shared_library.h"
#include "base/status_macros.h"
#include "base/system.h"

namespace gearbox::gpu::opencl {
namespace {

constexpr cl_int kNoPlatform = -1001;  // CL_PLATFORM_NOT_FOUND_KHR, from an ICD loader.

const char* ErrorName(cl_int code) {
#define GEARBOX_NAME(error) \
  case error:               \
    return #error;
  switch (code) {
    GEARBOX_NAME(CL_DEVICE_NOT_AVAILABLE)
    GEARBOX_NAME(CL_COMPILER_NOT_AVAILABLE)
    GEARBOX_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE)
    GEARBOX_NAME(CL_OUT_OF_RESOURCES)
    GEARBOX_NAME(CL_OUT_OF_HOST_MEMORY)
    GEARBOX_NAME(CL_BUILD_PROGRAM_FAILURE)
    GEARBOX_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
    GEARBOX_NAME(CL_INVALID_VALUE)
    GEARBOX_NAME(CL_INVALID_CONTEXT)
    GEARBOX_NAME(CL_INVALID_COMMAND_QUEUE)
    GEARBOX_NAME(CL_INVALID_BINARY)
    GEARBOX_NAME(CL_INVALID_BUILD_OPTIONS)
    GEARBOX_NAME(CL_INVALID_KERNEL_ARGS)
    GEARBOX_NAME(CL_INVALID_WORK_GROUP_SIZE)
    GEARBOX_NAME(CL_INVALID_BUFFER_SIZE)
    default:
      return "";
  }
#undef GEARBOX_NAME
}

absl::StatusOr<Api> FindFunctions(absl::FunctionRef<void*(const char*)> look_up) {
  const char* missing = nullptr;
  const auto find = [&](const char* name) {
    void* address = look_up(name);
    if (address == nullptr) missing = name;
    return address;
  };
  Api api;
#define GEARBOX_FIND(name) api.name = reinterpret_cast<decltype(api.name)>(find("cl" #name));
  GEARBOX_OPENCL_FUNCTIONS(GEARBOX_FIND)
#undef GEARBOX_FIND
  if (missing != nullptr) return Unavailable("it lacks ", missing);
  // An ICD loader that knows of no driver must not hide the vendor's own library.
  cl_uint platforms = 0;
  const cl_int code = api.GetPlatformIDs(0, nullptr, &platforms);
  const absl::Status status = Check(code, "clGetPlatformIDs");
  if (code == kNoPlatform || (status.ok() && platforms == 0)) {
    return Unavailable("it has no platform, so no driver is installed");
  }
  GEARBOX_RETURN_IF_ERROR(status);
  return api;
}

absl::StatusOr<Api> FindFunctionsIn(const SharedLibrary& library) {
  // The wrapper on Pixel phones must be switched on, and hands out its functions itself.
  if (auto* const enable = library.Find<void()>("enableOpenCL")) enable();
  if (auto* const look_up = library.Find<void*(const char*)>("loadOpenCLPointer")) {
    return FindFunctions(look_up);
  }
  return FindFunctions([&library](const char* name) { return library.Find<void>(name); });
}

std::string ChosenLibrary() { return EnvironmentVariable("GEARBOX_OPENCL_LIBRARY"); }

}  // namespace

std::vector<std::string> LibraryPaths() {
  if (std::string chosen = ChosenLibrary(); !chosen.empty()) return {std::move(chosen)};
  if (kIsWindows) return {"OpenCL.dll"};
  if (kIsApple) return {"/System/Library/Frameworks/OpenCL.framework/OpenCL"};
  if (!platform::IsAndroid()) return {"libOpenCL.so.1", "libOpenCL.so"};
  std::vector<std::string> paths;
  const char* folder = sizeof(void*) == 8 ? "/lib64/" : "/lib/";
  for (const char* name : {"libOpenCL.so", "libOpenCL-pixel.so", "libOpenCL-car.so",
                           "egl/libGLES_mali.so", "libPVROCL.so"}) {
    paths.emplace_back(name);
    for (const char* root : {"/vendor", "/system/vendor", "/system"}) {
      paths.push_back(absl::StrCat(root, folder, name));
    }
  }
  return paths;
}

absl::StatusOr<Api> LoadApi() {
  GEARBOX_RETURN_IF_ERROR(EnterDriver());
  if (ChosenLibrary().empty()) {
    // The app may link an OpenCL of its own, and tools such as Oclgrind preload theirs.
    absl::StatusOr<Api> api = FindFunctions(SharedLibrary::FindInProcess<void>);
    if (api.ok()) return api;
  }
  std::string reasons;
  for (const std::string& path : LibraryPaths()) {
    std::string error;
    if (const auto library = SharedLibrary::Open(path, error)) {
      absl::StatusOr<Api> api = FindFunctionsIn(*library);
      if (api.ok()) return api;
      error = absl::StrCat(path, ": ", api.status().message());
    }
    absl::StrAppend(&reasons, reasons.empty() ? "" : "; ", error);
  }
  return Unavailable("no OpenCL library could be used (", reasons, ")");
}

absl::Status Check(cl_int code, const char* call) {
  if (code == CL_SUCCESS) return absl::OkStatus();
  // Not CL_OUT_OF_RESOURCES, which drivers also give for a kernel that faults or is too large.
  const bool lacks_memory =
      code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
  return CallFailed(call, code, ErrorName(code), lacks_memory);
}

}  // namespace gearbox::gpu::opencl
