#include "delegates/gpu/opencl/device.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "delegates/gpu/device/embedded.h"
#include "delegates/gpu/kernels/opencl_source.h"
#include "delegates/gpu/opencl/discovery.h"
#include "delegates/gpu/opencl/queue.h"
#include "delegates/gpu/plan/program_text.h"

namespace gearbox::gpu::opencl {
namespace {

constexpr size_t kMaxLogBytes = 4000;

class BuiltProgram : public KernelProgram {
 public:
  BuiltProgram(const Context& context, Handle<cl_program> handle)
      : api_(context.api), device_(context.device), handle_(std::move(handle)) {}

  absl::Status Build(const char* options) {
    const absl::Status status = Check(
        api_.BuildProgram(handle_.get(), 1, &device_, options, nullptr, nullptr), "clBuildProgram");
    if (!status.ok()) {
      return {status.code(), absl::StrCat(status.message(), "; its build log:\n", BuildLog())};
    }
    GEARBOX_ASSIGN_OR_RETURN(const Handle<cl_kernel> kernel, NewKernel());
    return Check(api_.GetKernelWorkGroupInfo(kernel.get(), device_, CL_KERNEL_WORK_GROUP_SIZE,
                                             sizeof(max_group_size_), &max_group_size_, nullptr),
                 "clGetKernelWorkGroupInfo");
  }

  size_t max_group_size() const override { return max_group_size_; }

  absl::StatusOr<Handle<cl_kernel>> NewKernel() const override {
    return Create("clCreateKernel", api_.CreateKernel, api_.ReleaseKernel, handle_.get(),
                  kEntryPoint);
  }

  absl::StatusOr<std::string> Binary() const override {
    size_t size = 0;
    GEARBOX_RETURN_IF_ERROR(Check(
        api_.GetProgramInfo(handle_.get(), CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr),
        "clGetProgramInfo"));
    std::string binary(size, '\0');
    if (size == 0) return binary;
    char* bytes = binary.data();
    GEARBOX_RETURN_IF_ERROR(Check(
        api_.GetProgramInfo(handle_.get(), CL_PROGRAM_BINARIES, sizeof(bytes), &bytes, nullptr),
        "clGetProgramInfo"));
    return binary;
  }

 private:
  std::string BuildLog() const {
    const auto read = [this](size_t room, char* text, size_t* size) {
      return api_.GetProgramBuildInfo(handle_.get(), device_, CL_PROGRAM_BUILD_LOG, room, text,
                                      size) == CL_SUCCESS;
    };
    size_t size = 0;
    if (read(0, nullptr, &size)) {
      std::string log(size, '\0');
      if (read(size, log.data(), nullptr)) {
        return std::string(absl::StripAsciiWhitespace(log.c_str()).substr(0, kMaxLogBytes));
      }
    }
    return "(it could not be read)";
  }

  const Api& api_;
  cl_device_id device_;
  const Handle<cl_program> handle_;
  size_t max_group_size_ = 0;
};

class OpenClDevice : public Device {
 public:
  OpenClDevice(const FoundDevice& found, Handle<cl_context> context, std::string library,
               std::string_view stamp)
      : Device("OpenCL", found.info, found.is_stand_in, FingerprintOfAll({stamp, library})),
        context_{found.api, found.id, std::move(context)},
        library_(std::move(library)) {}
  ~OpenClDevice() override { DropPrograms(); }

  absl::StatusOr<std::unique_ptr<Queue>> NewQueue() override { return opencl::NewQueue(context_); }

  // Many drivers have one lock around their compiler.
  bool BuildsInParallel() const override { return false; }

  GpuContext Handles() const override {
    return {GpuApi::kOpenCl, {}, context_.device, context_.handle.get()};
  }

  absl::StatusOr<std::unique_ptr<DeviceBuffer>> Import(const GpuBuffer& buffer) override {
    return opencl::Import(context_, buffer);
  }

 private:
  bool FixesGroups() const override { return false; }

  absl::StatusOr<Handle<cl_program>> FromSource(const std::string& source) const {
    const char* text = source.c_str();
    return Create("clCreateProgramWithSource", context_.api.CreateProgramWithSource,
                  context_.api.ReleaseProgram, context_.handle.get(), 1, &text, nullptr);
  }

  absl::StatusOr<Handle<cl_program>> FromBinary(std::string_view binary) const {
    const size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    return Create("clCreateProgramWithBinary", context_.api.CreateProgramWithBinary,
                  context_.api.ReleaseProgram, context_.handle.get(), 1, &context_.device, &size,
                  &bytes, nullptr);
  }

  absl::StatusOr<std::unique_ptr<Program>> Build(const Step& step, const Variant& variant,
                                                 const Size3& /*group*/,
                                                 std::string_view binary) override {
    GEARBOX_ASSIGN_OR_RETURN(
        Handle<cl_program> handle,
        binary.empty() ? FromSource(ProgramText(step, variant, library_)) : FromBinary(binary));
    auto program = std::make_unique<BuiltProgram>(context_, std::move(handle));
    // No fast maths: infinities, NaN and the rounding of quantised values must match the CPU's.
    GEARBOX_RETURN_IF_ERROR(program->Build(
        info().has_exact_division ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                                  : "-cl-std=CL1.2 -w"));
    return program;
  }

  const Context context_;
  const std::string library_;
};

absl::StatusOr<DeviceInfo> Describe(DeviceFacts& facts) {
  GEARBOX_ASSIGN_OR_RETURN(const FoundDevice found, FindDevice());
  facts["compute_units"] = absl::StrCat(found.info.compute_units);
  return found.info;
}

absl::StatusOr<std::shared_ptr<Device>> Open(std::string_view stamp) {
  GEARBOX_ASSIGN_OR_RETURN(const FoundDevice found, FindDevice());
  GEARBOX_ASSIGN_OR_RETURN(std::string library, Uncompress(kOpenClSource));
  const cl_context_properties properties[] = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(found.platform), 0};
  auto context = Create("clCreateContext", found.api.CreateContext, found.api.ReleaseContext,
                        properties, 1, &found.id, nullptr, nullptr);
  if (absl::IsResourceExhausted(context.status())) return context.status();
  if (!context.ok()) return Unavailable("'", found.info.name, "': ", context.status().message());
  return std::make_shared<OpenClDevice>(found, *std::move(context), std::move(library), stamp);
}

}  // namespace

const DeviceApi kDeviceApi = {"opencl", DriverStamp, Describe, Open};

}  // namespace gearbox::gpu::opencl
