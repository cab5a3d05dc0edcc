#include "delegates/gpu/device/device.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "delegates/gpu/device/driver_calls.h"
#include "delegates/gpu/plan/program_text.h"

namespace gearbox::gpu {

Device::Device(const char* api, DeviceInfo info, bool is_stand_in, std::string_view version)
    : api_(api),
      info_(std::move(info)),
      is_stand_in_(is_stand_in),
      identity_(FingerprintOfAll({kVersion, api, info_.name, info_.vendor, info_.driver_version,
                                  info_.version, version})) {}

std::string Device::KeyFor(std::string_view contents) const {
  return FingerprintOfAll({identity_, contents});
}

Device::Entry& Device::EntryFor(const std::string& key) {
  const std::lock_guard lock(mutex_);
  return programs_[key];
}

absl::StatusOr<Device::FoundProgram> Device::FindProgram(const Step& step, const Variant& variant,
                                                         const Size3& group,
                                                         const CacheFolder& folder) {
  std::string text = ProgramText(step, variant, "");
  if (FixesGroups()) absl::StrAppend(&text, group[0], " ", group[1], " ", group[2]);
  FoundProgram found = {nullptr, KeyFor(text), false};
  Entry& entry = EntryFor(found.key);
  const std::lock_guard lock(entry.mutex);
  if (entry.program == nullptr) {
    // A binary that the driver rejects is compiled afresh, and replaced.
    if (const auto binary = folder.Read(CacheFolder::kProgram, found.key)) {
      entry.program = Build(step, variant, group, *binary).value_or(nullptr);
      if (entry.program != nullptr) entry.folders.insert(folder.path());
    }
  }
  if (entry.program == nullptr) {
    GEARBOX_ASSIGN_OR_RETURN(entry.program, Build(step, variant, group, {}));
    found.is_new = true;
  }
  found.is_new |= !folder.path().empty() && entry.folders.count(folder.path()) == 0;
  found.program = entry.program.get();
  return found;
}

void Device::StoreProgram(const std::string& key, const CacheFolder& folder) {
  Entry& entry = EntryFor(key);
  const std::lock_guard lock(entry.mutex);
  if (folder.path().empty() || !entry.folders.insert(folder.path()).second) return;
  const absl::StatusOr<std::string> binary = entry.program->Binary();
  if (binary.ok() && !binary->empty()) folder.Write(CacheFolder::kProgram, key, *binary);
}

absl::StatusOr<std::shared_ptr<Device>> SharedDevice(const DeviceApi& api) {
  struct Open {
    std::string stamp;
    std::weak_ptr<Device> device;
  };
  struct Shared {
    std::mutex mutex;
    std::map<const DeviceApi*, Open> by_api;
  };
  GEARBOX_RETURN_IF_ERROR(EnterDriver());
  static absl::NoDestructor<Shared> shared;
  const std::string stamp = api.stamp();
  const std::lock_guard lock(shared->mutex);
  Open& open = shared->by_api[&api];
  if (auto device = open.device.lock(); device != nullptr && open.stamp == stamp) return device;
  GEARBOX_ASSIGN_OR_RETURN(std::shared_ptr<Device> device, api.open(stamp));
  open = {stamp, device};
  return device;
}

}  // namespace gearbox::gpu
