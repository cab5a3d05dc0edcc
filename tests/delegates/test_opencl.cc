#include "tests/delegates/test_driver.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <set>
#include <string_view>
#include <tuple>
#include <type_traits>

#define REAL(name) reinterpret_cast<decltype(&::name)>(Find(#name))

namespace gearbox::testing {
namespace {

constexpr size_t kPhoneDeviceGroup = 64;
constexpr size_t kPhoneKernelGroup = 32;

// PoCL lacks cl_khr_fp16, but its compiler has the same arithmetic under another name.
constexpr char kHalfArithmetic[] = R"(
typedef _Float16 emulated4 __attribute__((ext_vector_type(4)));
static inline __attribute__((overloadable)) float4 convert_float4(emulated4 x) {
  return __builtin_convertvector(x, float4);
}
#define half4 emulated4
)";

// One real context and its programs are kept for the whole process, since compiling is slow.
struct Kept {
  cl_context context = nullptr;
  std::map<std::string, cl_program> programs;
  std::set<cl_program> unbuilt;
  std::set<cl_program> built;
  cl_ulong last_time = 0;
};

Kept& kept = *new Kept;
DriverControls& controls = TestDriverState()->controls;

bool IsPhone() { return controls.poses_as_phone || std::getenv("TEST_OPENCL_PHONE") != nullptr; }

void* Find(const char* name) {
  static void* const kLibrary = dlopen("libOpenCL.so.1", RTLD_NOW);
  return dlsym(kLibrary, name);
}

template <typename T>
cl_int Give(const T& value, void* to) {
  std::memcpy(to, &value, sizeof(value));
  return CL_SUCCESS;
}

cl_int GiveText(const std::string& text, void* to, size_t* size) {
  if (to != nullptr) std::memcpy(to, text.c_str(), text.size() + 1);
  if (size != nullptr) *size = text.size() + 1;
  return CL_SUCCESS;
}

cl_int GetDeviceInfo(cl_device_id device, cl_device_info what, size_t room, void* to,
                     size_t* size) {
  if (what == CL_DRIVER_VERSION && !controls.driver_version.empty()) {
    return GiveText(controls.driver_version, to, size);
  }
  const char* name = std::getenv("TEST_GPU_NAME");
  if (!controls.device_name.empty()) name = controls.device_name.c_str();
  if (what == CL_DEVICE_NAME && name != nullptr) return GiveText(name, to, size);
  constexpr cl_device_info kPackedDotAcceleration = 0x1075;
  if (what == kPackedDotAcceleration && name != nullptr) return Give<cl_bool>(CL_TRUE, to);
  if (what == CL_DEVICE_MAX_MEM_ALLOC_SIZE && controls.max_buffer_bytes != 0) {
    return Give(controls.max_buffer_bytes, to);
  }
  if (IsPhone()) {
    if (what == CL_DEVICE_TYPE) return Give<cl_device_type>(CL_DEVICE_TYPE_GPU, to);
    if (what == CL_DEVICE_EXTENSIONS) return GiveText("cl_khr_fp16", to, size);
    if (what == CL_DEVICE_MAX_COMPUTE_UNITS) return Give<cl_uint>(2, to);
    if (what == CL_DEVICE_MAX_WORK_GROUP_SIZE) return Give(kPhoneDeviceGroup, to);
    if (what == CL_DEVICE_MAX_PARAMETER_SIZE) return Give<size_t>(256, to);
  }
  return REAL(clGetDeviceInfo)(device, what, room, to, size);
}

cl_int GetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what,
                              size_t room, void* to, size_t* size) {
  if (IsPhone() && what == CL_KERNEL_WORK_GROUP_SIZE) return Give(kPhoneKernelGroup, to);
  return REAL(clGetKernelWorkGroupInfo)(kernel, device, what, room, to, size);
}

template <typename... Arguments>
cl_context CreateContext(Arguments... arguments) {
  if (kept.context == nullptr) kept.context = REAL(clCreateContext)(arguments...);
  REAL(clRetainContext)(kept.context);
  return kept.context;
}

cl_mem CreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void* data,
                    cl_int* code) {
  controls.allocated_bytes += bytes;
  return REAL(clCreateBuffer)(context, flags, bytes, data, code);
}

cl_program CreateProgramWithSource(cl_context context, cl_uint /*count*/, const char** texts,
                                   const size_t* /*lengths*/, cl_int* code) {
  std::string source = texts[0];
  if (IsPhone() && source.find("#define HALF_MATH 1") != std::string::npos) {
    source.insert(0, kHalfArithmetic);
  }
  if (controls.breaks_sources) source += "\n#error the compiler's own words\n";
  cl_program& program = kept.programs[source];
  if (program == nullptr) {
    const char* text = source.c_str();
    program = REAL(clCreateProgramWithSource)(context, 1, &text, nullptr, code);
    kept.unbuilt.insert(program);
  }
  REAL(clRetainProgram)(program);
  return program;
}

template <typename... Arguments>
cl_int BuildProgram(cl_program program, Arguments... arguments) {
  if (kept.built.count(program) != 0) return CL_SUCCESS;
  const bool is_source = kept.unbuilt.count(program) != 0;
  if (!is_source && controls.rejects_binaries) return CL_INVALID_BINARY;
  const cl_int code = REAL(clBuildProgram)(program, arguments...);
  if (is_source && code == CL_SUCCESS) kept.built.insert(program);
  return code;
}

cl_int EnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                            const size_t* offset, const size_t* global, const size_t* local,
                            cl_uint waits, const cl_event* events, cl_event* event) {
  if (IsPhone() && local[0] * local[1] * local[2] > kPhoneKernelGroup) {
    return CL_INVALID_WORK_GROUP_SIZE;
  }
  // A time that depends on the grid, and so differs between variants but not between runs.
  const std::string sizes = std::string(reinterpret_cast<const char*>(global), sizeof(size_t) * 3) +
                            std::string(reinterpret_cast<const char*>(local), sizeof(size_t) * 3);
  kept.last_time = 1000 + std::hash<std::string>()(sizes) % 9000;
  if (event != nullptr) ++TestDriverState()->live_objects;
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, waits, events,
                                      event);
}

cl_int GetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t room, void* to,
                             size_t* size) {
  if (IsPhone()) return Give<cl_ulong>(what == CL_PROFILING_COMMAND_END ? kept.last_time : 0, to);
  return REAL(clGetEventProfilingInfo)(event, what, room, to, size);
}

template <typename Function, typename... Arguments>
auto Watch(const char* name, Function function, Arguments... arguments) {
  using Result = decltype(function(arguments...));
  DriverState& state = *TestDriverState();
  const std::lock_guard<std::mutex> lock(state.mutex);
  if (std::string_view(name).substr(0, 9) == "clRelease") {
    --state.live_objects;
    return function(arguments...);
  }
  ++controls.calls_by_function[name];
  const bool fails = ++controls.calls == controls.failing_call;
  if (fails) controls.failed_function = name;
  if constexpr (std::is_pointer_v<Result>) {
    *std::get<sizeof...(arguments) - 1>(std::tie(arguments...)) =
        fails ? kInjectedError : CL_SUCCESS;
    Result object = fails ? nullptr : function(arguments...);
    if (object != nullptr) ++state.live_objects;
    return object;
  } else {
    if (!fails && std::string_view(name) == "clRetainMemObject") ++state.live_objects;
    return fails ? kInjectedError : function(arguments...);
  }
}

void* LookUp(std::string_view name) {
#define OFFER(function, implementation)                                                            \
  if (name == #function) {                                                                         \
    return reinterpret_cast<void*>(static_cast<decltype(&::function)>([](auto... arguments) {      \
      return Watch(#function, [](auto... rest) { return implementation(rest...); }, arguments...); \
    }));                                                                                           \
  }
#define FORWARD(function) OFFER(function, REAL(function))
#define REPLACE(function) OFFER(cl##function, function)
  REPLACE(BuildProgram)
  REPLACE(CreateBuffer)
  REPLACE(CreateContext)
  REPLACE(CreateProgramWithSource)
  REPLACE(EnqueueNDRangeKernel)
  REPLACE(GetDeviceInfo)
  REPLACE(GetEventProfilingInfo)
  REPLACE(GetKernelWorkGroupInfo)
  FORWARD(clCreateCommandQueue)
  FORWARD(clCreateImage)
  FORWARD(clCreateKernel)
  FORWARD(clCreateProgramWithBinary)
  FORWARD(clCreateSubBuffer)
  FORWARD(clEnqueueBarrierWithWaitList)
  FORWARD(clEnqueueCopyBuffer)
  FORWARD(clEnqueueMarkerWithWaitList)
  FORWARD(clEnqueueReadBuffer)
  FORWARD(clEnqueueWriteBuffer)
  FORWARD(clFinish)
  FORWARD(clFlush)
  FORWARD(clGetDeviceIDs)
  FORWARD(clGetMemObjectInfo)
  FORWARD(clGetPlatformIDs)
  FORWARD(clGetProgramBuildInfo)
  FORWARD(clGetProgramInfo)
  FORWARD(clReleaseCommandQueue)
  FORWARD(clReleaseContext)
  FORWARD(clReleaseEvent)
  FORWARD(clReleaseKernel)
  FORWARD(clReleaseMemObject)
  FORWARD(clReleaseProgram)
  FORWARD(clRetainMemObject)
  FORWARD(clSetKernelArg)
  return nullptr;
}

}  // namespace
}  // namespace gearbox::testing

gearbox::testing::DriverState* TestDriverState() {
  static auto* const kState = new gearbox::testing::DriverState;
  return kState;
}

// It hands out its functions as the library on Pixel phones does.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void* loadOpenCLPointer(const char* name) { return gearbox::testing::LookUp(name); }
