#include "delegates/gpu/device/discovery.h"

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "base/system.h"

namespace gearbox::gpu {
namespace {

// What devices do not say of themselves, by part of their name.
constexpr struct {
  const char* name;
  bool DeviceInfo::* property;
  bool value;
} kQuirks[] = {
    // Their texture units have a cache that buffers go without, or a wider path to memory.
    {"Adreno", &DeviceInfo::prefers_images, true},
    {"Immortalis", &DeviceInfo::prefers_images, true},
    {"Mali", &DeviceInfo::prefers_images, true},
    {"PowerVR", &DeviceInfo::prefers_images, true},
    // The float16 arithmetic of the Rogue family, whose models all begin with G, is too inexact.
    {"PowerVR Rogue", &DeviceInfo::has_half_arithmetic, false},
    {"PowerVR G", &DeviceInfo::has_half_arithmetic, false},
};

}  // namespace

void ApplyQuirks(DeviceInfo& info) {
  for (const auto& quirk : kQuirks) {
    if (absl::StrContainsIgnoreCase(info.name, quirk.name)) info.*quirk.property = quirk.value;
  }
}

absl::StatusOr<DeviceChoice> ChooseDevice(const char* api, const char* variable,
                                          const std::vector<DeviceInfo>& devices,
                                          std::string passed_over) {
  const std::string wanted = EnvironmentVariable(variable);
  const bool by_name = !wanted.empty() && wanted != "any";
  for (size_t position = 0; position < devices.size(); ++position) {
    const DeviceInfo& info = devices[position];
    if (by_name ? absl::StrContainsIgnoreCase(info.name, wanted) : info.is_gpu && !info.is_cpu) {
      return DeviceChoice{position, false};
    }
    absl::StrAppend(&passed_over, "; '", info.name, by_name ? "' is there" : "' is not a GPU");
  }
  if (devices.empty()) return Unavailable(api, " has no usable device", passed_over);
  if (by_name) {
    return Unavailable("no ", api, " device matches ", variable, "=", wanted, passed_over);
  }
  if (!wanted.empty()) return DeviceChoice{0, true};
  return Unavailable(api, " has no GPU", passed_over, " (", variable, "=any admits it)");
}

std::string StampVariables(std::initializer_list<const char*> names) {
  std::string stamp;
  for (const char* name : names)
    absl::StrAppend(&stamp, name, "=", EnvironmentVariable(name), "\n");
  return stamp;
}

}  // namespace gearbox::gpu
