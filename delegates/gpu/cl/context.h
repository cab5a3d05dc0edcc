// The one OpenCL context that all models share, and the programs built in it.

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "delegates/gpu/cl/api.h"
#include "delegates/gpu/cl/cache_folder.h"
#include "delegates/gpu/cl/device.h"

namespace gearbox::gpu::cl {

// Thread-safe.
class Context {
 public:
  // The context on FindDevice's choice. It is released with its last owner.
  static absl::StatusOr<std::shared_ptr<Context>> Shared();

  Context(Device device, Handle<cl_context> context, std::string_view driver_stamp);

  const Api& api() const { return device_.api; }
  const DeviceInfo& info() const { return device_.info; }
  cl_device_id device() const { return device_.id; }
  cl_context get() const { return context_.get(); }

  // A key for `contents` that also depends on the device, its driver and Gearbox's version.
  std::string KeyFor(std::string_view contents) const;

  struct Kernel {
    Handle<cl_kernel> handle;
    std::string program_key;
    bool was_compiled = false;  // Its program was neither in memory nor in the folder.
  };

  // A failure to compile comes with the build log.
  absl::StatusOr<Kernel> CreateKernel(const std::string& source, const char* entry,
                                      const CacheFolder& folder);

  // Whether StoreProgram has anything left to do.
  bool NeedsStoring(const std::string& program_key, const CacheFolder& folder);
  // Best done once its kernel has run, since some drivers finish compiling only then.
  void StoreProgram(const std::string& program_key, const CacheFolder& folder);

 private:
  struct Program {
    Handle<cl_program> handle;
    std::set<std::string> folders;  // Where it is stored, or could not be.
  };

  absl::Status Build(cl_program program) const;
  absl::StatusOr<Handle<cl_program>> Compile(const std::string& source) const;
  absl::StatusOr<Handle<cl_program>> Load(const std::string& binary) const;
  absl::StatusOr<std::string> BinaryOf(cl_program program) const;
  absl::StatusOr<Handle<cl_kernel>> KernelOf(cl_program program, const char* entry) const;

  const Device device_;
  const Handle<cl_context> context_;
  const std::string identity_;

  std::mutex mutex_;
  // Sizes are arguments, so the number of programs does not grow with the shapes that are seen.
  std::map<std::string, Program> programs_;
};

}  // namespace gearbox::gpu::cl
