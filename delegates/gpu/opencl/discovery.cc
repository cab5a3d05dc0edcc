#include "delegates/gpu/opencl/discovery.h"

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
#include "delegates/gpu/device/discovery.h"

namespace gearbox::gpu::opencl {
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

// The first version of the extension cannot say, and fails the query.
bool HasFastDot(const Api& api, cl_device_id device) {
  // CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR
  constexpr cl_device_info kAcceleration = 0x1075;
  cl_bool flags[6] = {};  // The first is for signed bytes.
  return api.GetDeviceInfo(device, kAcceleration, sizeof(flags), flags, nullptr) == CL_SUCCESS &&
         flags[0] != CL_FALSE;
}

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
  info.is_discrete = query.Value<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_FALSE;
  const std::string extensions = query.Text(CL_DEVICE_EXTENSIONS);
  info.has_half_arithmetic = absl::StrContains(extensions, "cl_khr_fp16");
  info.has_packed_dot =
      absl::StrContains(extensions, "cl_khr_integer_dot_product") && HasFastDot(api, device);
  info.has_exact_division = (query.Value<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG) &
                             CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  info.compute_units = query.Value<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS);
  info.max_group_size = query.Value<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE);
  const auto extents = query.Value<std::array<size_t, 16>>(CL_DEVICE_MAX_WORK_ITEM_SIZES);
  info.max_group_extents = {extents[0], extents[1], extents[2]};
  info.max_parameter_bytes = query.Value<size_t>(CL_DEVICE_MAX_PARAMETER_SIZE);
  info.buffer_alignment = std::max(query.Value<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, 64U);
  info.max_buffer_bytes = query.Value<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  if (query.Value<cl_bool>(CL_DEVICE_IMAGE_SUPPORT) != CL_FALSE) {
    info.max_image_texels = query.Value<size_t>(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE);
  }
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
  ApplyQuirks(info);
  return info;
}

// One broken driver must not hide the others, so what goes wrong is only added to `passed_over`.
void ListDevices(const Api& api, cl_platform_id platform, std::vector<FoundDevice>& devices,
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

absl::StatusOr<FoundDevice> FindDevice() {
  GEARBOX_ASSIGN_OR_RETURN(const Api api, LoadApi());
  cl_platform_id platforms[kMaxListed];
  cl_uint count = 0;
  const absl::Status status =
      Check(api.GetPlatformIDs(kMaxListed, platforms, &count), "clGetPlatformIDs");
  if (!status.ok()) return Unavailable(status.message());
  std::vector<FoundDevice> devices;
  std::string passed_over;
  for (cl_uint index = 0; index < std::min(count, kMaxListed); ++index) {
    ListDevices(api, platforms[index], devices, passed_over);
  }
  std::vector<DeviceInfo> infos;
  infos.reserve(devices.size());
  for (const FoundDevice& device : devices) infos.push_back(device.info);
  GEARBOX_ASSIGN_OR_RETURN(const DeviceChoice choice,
                           ChooseDevice("OpenCL", kDeviceVariable, infos, passed_over));
  devices[choice.position].is_stand_in = choice.is_stand_in;
  return devices[choice.position];
}

std::string DriverStamp() {
  std::string stamp = StampVariables({kDeviceVariable, "GEARBOX_OPENCL_LIBRARY", "OCL_ICD_VENDORS",
                                      "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH",
                                      "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                      "RUSTICL_ENABLE", "RUSTICL_FEATURES", "POCL_DEVICES"});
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

}  // namespace gearbox::gpu::opencl
