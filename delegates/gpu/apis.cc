#include "delegates/gpu/apis.h"

#include <utility>

#include "base/status_macros.h"
#include "base/system.h"
#include "delegates/gpu/device/discovery.h"
#include "delegates/gpu/device/driver_calls.h"
#include "delegates/gpu/opencl/device.h"
#include "delegates/gpu/vulkan/device.h"

namespace gearbox::gpu {
namespace {

constexpr char kApiVariable[] = "GEARBOX_GPU_API";
// In the order of preference.
constexpr const DeviceApi* kApis[] = {&opencl::kDeviceApi, &vulkan::kDeviceApi};

std::string FactsPrefix(const DeviceApi& api) { return absl::StrCat("gearbox.", api.name, "."); }

absl::StatusOr<DeviceFacts> Probe(const DeviceApi& api) {
  DeviceFacts own;
  const absl::StatusOr<DeviceInfo> info = api.describe(own);
  TakeLastError();
  GEARBOX_RETURN_IF_ERROR(info.status());
  own["device_name"] = info->name;
  own["vendor"] = info->vendor;
  own["driver_version"] = info->driver_version;
  own["version"] = info->version;
  own["device_type"] = info->is_cpu ? "cpu" : info->is_gpu ? "gpu" : "other";
  own["fp16"] = info->has_half_arithmetic ? "true" : "false";
  own["int8_dot"] = info->has_packed_dot ? "true" : "false";
  own["max_work_group_size"] = absl::StrCat(info->max_group_size);
  own["memory_mb"] = absl::StrCat(info->global_memory_bytes >> 20);
  DeviceFacts facts;
  for (auto& [name, value] : own) facts[FactsPrefix(api) + name] = std::move(value);
  return facts;
}

absl::StatusOr<std::shared_ptr<Device>> OpenBest() {
  std::shared_ptr<Device> stand_in;
  absl::StatusCode code = absl::StatusCode::kUnavailable;
  std::string reasons;
  for (const DeviceApi* api : kApis) {
    absl::StatusOr<std::shared_ptr<Device>> device = SharedDevice(*api);
    if (!device.ok()) {
      absl::StrAppend(&reasons, reasons.empty() ? "" : "; ", device.status().message());
      if (absl::IsResourceExhausted(device.status())) code = device.status().code();
    } else if (!(*device)->is_stand_in()) {
      return device;
    } else if (stand_in == nullptr) {
      stand_in = *std::move(device);
    }
  }
  if (stand_in != nullptr) return stand_in;
  return absl::Status(code, reasons);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Device>> OpenDevice(const std::string& name) {
  GEARBOX_RETURN_IF_ERROR(EnterDriver());
  const std::string wanted = name.empty() ? EnvironmentVariable(kApiVariable) : name;
  if (wanted.empty()) return OpenBest();
  for (const DeviceApi* api : kApis) {
    if (wanted == api->name) return SharedDevice(*api);
  }
  return Invalid(name.empty() ? kApiVariable : "the option api", " is '", wanted,
                 "', which is not one of opencl, vulkan");
}

void RegisterDrivers(PluginRegistry& registry, const char* plugin) {
  // The plugin's own driver stands for both APIs when verdicts are stamped.
  const auto stamp_all = [](const tflite::TFLiteSettings&, const PluginContext&) {
    std::string stamp = StampVariables({kApiVariable});
    for (const DeviceApi* api : kApis) stamp += api->stamp();
    return stamp;
  };
  registry.RegisterDriver(plugin, {stamp_all, FactsPrefix(opencl::kDeviceApi),
                                   [] { return Probe(opencl::kDeviceApi); }});
  registry.RegisterDriver(
      "Vulkan", {[](const tflite::TFLiteSettings&, const PluginContext&) {
                   return vulkan::kDeviceApi.stamp();
                 },
                 FactsPrefix(vulkan::kDeviceApi), [] { return Probe(vulkan::kDeviceApi); }});
}

}  // namespace gearbox::gpu
