#include "delegates/gpu/cl/device.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/library_file.h"
#include "base/status_macros.h"

namespace gearbox::gpu::cl {
namespace {

constexpr char kDeviceVariable[] = "GEARBOX_OPENCL_DEVICE";
constexpr cl_uint kMaxListed = 32;

std::string Variable(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? otherwise : value;
}

// Reads a device's properties, until the first failure.
class DeviceQuery {
 public:
  DeviceQuery(const Api& api, cl_device_id device) : api_(api), device_(device) {}

  template <typename T>
  T Value(cl_device_info what) {
    T value = {};
    Read(what, sizeof(value), &value, nullptr);
    return value;
  }

  std::string Text(cl_device_info what) {
    size_t size = 0;
    Read(what, 0, nullptr, &size);
    std::string text(size, '\0');
    Read(what, size, text.data(), nullptr);
    return std::string(absl::StripAsciiWhitespace(text.c_str()));
  }

  const absl::Status& status() const { return status_; }

 private:
  void Read(cl_device_info what, size_t size, void* value, size_t* needed) {
    if (!status_.ok()) return;
    status_ = Check(api_.GetDeviceInfo(device_, what, size, value, needed), "clGetDeviceInfo");
  }

  const Api& api_;
  cl_device_id device_;
  absl::Status status_;
};

absl::StatusOr<DeviceInfo> Describe(const Api& api, cl_device_id device) {
  DeviceQuery query(api, device);
  DeviceInfo info;
  info.name = query.Text(CL_DEVICE_NAME);
  info.vendor = query.Text(CL_DEVICE_VENDOR);
  info.driver_version = query.Text(CL_DRIVER_VERSION);
  info.version = query.Text(CL_DEVICE_VERSION);
  const auto type = query.Value<cl_device_type>(CL_DEVICE_TYPE);
  info.is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
  info.is_cpu = (type & CL_DEVICE_TYPE_CPU) != 0;
  info.has_half_arithmetic = absl::StrContains(query.Text(CL_DEVICE_EXTENSIONS), "cl_khr_fp16");
  info.has_exact_division = (query.Value<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG) &
                             CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  info.compute_units = query.Value<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS);
  info.max_group_size = query.Value<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE);
  const auto extents = query.Value<std::array<size_t, 16>>(CL_DEVICE_MAX_WORK_ITEM_SIZES);
  info.max_group_extents = {extents[0], extents[1], extents[2]};
  info.max_parameter_bytes = query.Value<size_t>(CL_DEVICE_MAX_PARAMETER_SIZE);
  info.buffer_alignment = std::max(query.Value<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, 64U);
  info.max_buffer_bytes = query.Value<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  info.global_memory_bytes = query.Value<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE);
  info.local_memory_bytes = query.Value<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE);
  const bool is_available = query.Value<cl_bool>(CL_DEVICE_AVAILABLE) != CL_FALSE;
  const bool compiles = query.Value<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) != CL_FALSE;
  GEARBOX_RETURN_IF_ERROR(query.status());
  if (!is_available) return Unavailable("'", info.name, "' is not available");
  if (!compiles) return Unavailable("'", info.name, "' has no compiler");
  if (absl::StartsWith(info.version, "OpenCL 1.0") ||
      absl::StartsWith(info.version, "OpenCL 1.1")) {
    return Unavailable("'", info.name, "' has ", info.version, ", but 1.2 is needed");
  }
  return info;
}

// One broken driver must not hide the others, so what goes wrong is only added to `passed_over`.
void ListDevices(const Api& api, cl_platform_id platform, std::vector<Device>& devices,
                 std::string& passed_over) {
  cl_device_id ids[kMaxListed];
  cl_uint count = 0;
  const cl_int code = api.GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, kMaxListed, ids, &count);
  if (code == CL_DEVICE_NOT_FOUND) return;
  if (const absl::Status status = Check(code, "clGetDeviceIDs"); !status.ok()) {
    absl::StrAppend(&passed_over, "; ", status.message());
    return;
  }
  for (cl_uint index = 0; index < std::min(count, kMaxListed); ++index) {
    const absl::StatusOr<DeviceInfo> info = Describe(api, ids[index]);
    if (info.ok()) {
      devices.push_back({api, platform, ids[index], *info});
    } else {
      absl::StrAppend(&passed_over, "; ", info.status().message());
    }
  }
}

absl::StatusOr<Device> Choose(const std::vector<Device>& devices, std::string passed_over) {
  const std::string wanted = Variable(kDeviceVariable);
  const bool by_name = !wanted.empty() && wanted != "any";
  for (const Device& device : devices) {
    const DeviceInfo& info = device.info;
    if (by_name ? absl::StrContainsIgnoreCase(info.name, wanted) : info.is_gpu && !info.is_cpu) {
      return device;
    }
    absl::StrAppend(&passed_over, "; '", info.name, by_name ? "' is there" : "' is not a GPU");
  }
  if (devices.empty()) return Unavailable("OpenCL has no usable device", passed_over);
  if (by_name) {
    return Unavailable("no OpenCL device matches ", kDeviceVariable, "=", wanted, passed_over);
  }
  if (!wanted.empty()) return devices.front();
  return Unavailable("OpenCL has no GPU", passed_over, " (", kDeviceVariable, "=any admits it)");
}

void StampLibrary(absl::string_view name, std::string& stamp) {
  absl::StrAppend(&stamp, LibraryStamp(std::string(name)), "\n");
}

// An ICD file holds the name of a driver's library.
void StampIcdFile(const std::string& path, std::string& stamp) {
  const std::string contents = ReadFile(path, 4096).value_or("");
  const absl::string_view library = absl::StripAsciiWhitespace(contents);
  absl::StrAppend(&stamp, path, " ", library, "\n");
  if (!library.empty()) StampLibrary(library, stamp);
}

}  // namespace

absl::StatusOr<Device> FindDevice() {
  GEARBOX_ASSIGN_OR_RETURN(const Api api, LoadApi());
  cl_platform_id platforms[kMaxListed];
  cl_uint count = 0;
  const absl::Status status =
      Check(api.GetPlatformIDs(kMaxListed, platforms, &count), "clGetPlatformIDs");
  if (!status.ok()) return Unavailable(status.message());
  std::vector<Device> devices;
  std::string passed_over;
  for (cl_uint index = 0; index < std::min(count, kMaxListed); ++index) {
    ListDevices(api, platforms[index], devices, passed_over);
  }
  return Choose(devices, passed_over);
}

std::string DriverStamp() {
  std::string stamp;
  for (const char* name : {kDeviceVariable, "GEARBOX_OPENCL_LIBRARY", "OCL_ICD_VENDORS",
                           "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH", "CUDA_VISIBLE_DEVICES",
                           "ROCR_VISIBLE_DEVICES", "RUSTICL_ENABLE", "POCL_DEVICES"}) {
    absl::StrAppend(&stamp, name, "=", Variable(name), "\n");
  }
  for (const std::string& path : LibraryPaths()) StampLibrary(path, stamp);
  const std::string extra = Variable("OCL_ICD_FILENAMES");
  for (const absl::string_view name : absl::StrSplit(extra, ':', absl::SkipEmpty())) {
    StampLibrary(name, stamp);
  }
  // OCL_ICD_VENDORS names a folder of ICD files, one such file, or a library.
  const std::string usual = Variable("OPENCL_VENDOR_PATH", "/etc/OpenCL/vendors");
  const std::string vendors = Variable("OCL_ICD_VENDORS", usual.c_str());
  if (absl::EndsWith(vendors, ".icd")) {
    StampIcdFile(absl::StrContains(vendors, '/') ? vendors : usual + "/" + vendors, stamp);
  } else if (absl::StrContains(vendors, ".so")) {
    StampLibrary(vendors, stamp);
  }
  for (const std::string& name : ListFolder(vendors)) {
    if (absl::EndsWith(name, ".icd")) StampIcdFile(absl::StrCat(vendors, "/", name), stamp);
  }
  return stamp;
}

}  // namespace gearbox::gpu::cl
