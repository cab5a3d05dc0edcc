#include "delegates/gpu/cl/context.h"

#include <optional>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "base/version.h"

namespace gearbox::gpu::cl {
namespace {

constexpr size_t kMaxLogBytes = 4000;

struct SharedContext {
  std::mutex mutex;
  std::string stamp;
  std::weak_ptr<Context> context;
};

std::string BuildLog(const Api& api, cl_program program, cl_device_id device) {
  size_t size = 0;
  if (api.GetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size) ==
      CL_SUCCESS) {
    std::string log(size, '\0');
    if (api.GetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr) ==
        CL_SUCCESS) {
      return std::string(absl::StripAsciiWhitespace(log.c_str()).substr(0, kMaxLogBytes));
    }
  }
  return "(it could not be read)";
}

}  // namespace

absl::StatusOr<std::shared_ptr<Context>> Context::Shared() {
  GEARBOX_RETURN_IF_ERROR(EnterDriver());
  static absl::NoDestructor<SharedContext> shared;
  const std::string stamp = DriverStamp();
  const std::lock_guard<std::mutex> lock(shared->mutex);
  if (auto context = shared->context.lock(); context != nullptr && shared->stamp == stamp) {
    return context;
  }
  GEARBOX_ASSIGN_OR_RETURN(Device device, FindDevice());
  const cl_context_properties properties[] = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(device.platform), 0};
  auto handle = Create("clCreateContext", device.api.CreateContext, device.api.ReleaseContext,
                       properties, 1, &device.id, nullptr, nullptr);
  if (absl::IsResourceExhausted(handle.status())) return handle.status();
  if (!handle.ok()) return Unavailable("'", device.info.name, "': ", handle.status().message());
  auto context = std::make_shared<Context>(std::move(device), *std::move(handle), stamp);
  shared->stamp = stamp;
  shared->context = context;
  return context;
}

Context::Context(Device device, Handle<cl_context> context, std::string_view driver_stamp)
    : device_(std::move(device)),
      context_(std::move(context)),
      identity_(FingerprintOfAll({kVersion, info().name, info().vendor, info().driver_version,
                                  info().version, driver_stamp})) {}

std::string Context::KeyFor(std::string_view contents) const {
  return FingerprintOfAll({identity_, contents});
}

absl::Status Context::Build(cl_program program) const {
  // No fast maths: infinities, NaN and the rounding of quantised values must match the CPU's.
  const char* options = info().has_exact_division
                            ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                            : "-cl-std=CL1.2 -w";
  absl::Status status = Check(
      api().BuildProgram(program, 1, &device_.id, options, nullptr, nullptr), "clBuildProgram");
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(status.message(), "; its build log:\n",
                                      BuildLog(api(), program, device_.id))};
}

absl::StatusOr<Handle<cl_program>> Context::Compile(const std::string& source) const {
  const char* text = source.c_str();
  GEARBOX_ASSIGN_OR_RETURN(Handle<cl_program> program,
                           Create("clCreateProgramWithSource", api().CreateProgramWithSource,
                                  api().ReleaseProgram, get(), 1, &text, nullptr));
  GEARBOX_RETURN_IF_ERROR(Build(program.get()));
  return program;
}

absl::StatusOr<Handle<cl_program>> Context::Load(const std::string& binary) const {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  GEARBOX_ASSIGN_OR_RETURN(
      Handle<cl_program> program,
      Create("clCreateProgramWithBinary", api().CreateProgramWithBinary, api().ReleaseProgram,
             get(), 1, &device_.id, &size, &bytes, nullptr));
  GEARBOX_RETURN_IF_ERROR(Build(program.get()));
  return program;
}

absl::StatusOr<Handle<cl_kernel>> Context::KernelOf(cl_program program, const char* entry) const {
  return Create("clCreateKernel", api().CreateKernel, api().ReleaseKernel, program, entry);
}

absl::StatusOr<Context::Kernel> Context::CreateKernel(const std::string& source, const char* entry,
                                                      const CacheFolder& folder) {
  Kernel kernel = {{}, KeyFor(source)};
  const std::string& key = kernel.program_key;
  const std::lock_guard<std::mutex> lock(mutex_);
  if (programs_.count(key) == 0) {
    const std::optional<std::string> binary = folder.Read(CacheFolder::kProgram, key);
    auto loaded = binary ? Load(*binary) : absl::NotFoundError("");
    // A binary that the driver rejects is compiled afresh, and replaced.
    if (loaded.ok() && KernelOf(loaded->get(), entry).ok()) {
      programs_[key] = {*std::move(loaded), {folder.path()}};
    } else {
      GEARBOX_ASSIGN_OR_RETURN(Handle<cl_program> compiled, Compile(source));
      programs_[key] = {std::move(compiled)};
      kernel.was_compiled = true;
    }
  }
  GEARBOX_ASSIGN_OR_RETURN(kernel.handle, KernelOf(programs_[key].handle.get(), entry));
  return kernel;
}

absl::StatusOr<std::string> Context::BinaryOf(cl_program program) const {
  size_t size = 0;
  GEARBOX_RETURN_IF_ERROR(
      Check(api().GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr),
            "clGetProgramInfo"));
  if (size == 0) return Unavailable("the driver gives no binaries");
  std::string binary(size, '\0');
  char* bytes = binary.data();
  GEARBOX_RETURN_IF_ERROR(
      Check(api().GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(bytes), &bytes, nullptr),
            "clGetProgramInfo"));
  return binary;
}

bool Context::NeedsStoring(const std::string& program_key, const CacheFolder& folder) {
  const std::lock_guard<std::mutex> lock(mutex_);
  return !folder.path().empty() && programs_.at(program_key).folders.count(folder.path()) == 0;
}

void Context::StoreProgram(const std::string& program_key, const CacheFolder& folder) {
  const std::lock_guard<std::mutex> lock(mutex_);
  Program& program = programs_.at(program_key);
  if (folder.path().empty() || !program.folders.insert(folder.path()).second) return;
  const absl::StatusOr<std::string> binary = BinaryOf(program.handle.get());
  if (binary.ok()) folder.Write(CacheFolder::kProgram, program_key, *binary);
}

}  // namespace gearbox::gpu::cl
