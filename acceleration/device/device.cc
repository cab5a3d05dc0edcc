#include "acceleration/device/device.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "acceleration/compatibility/database.h"
#include "acceleration/device/opengl.h"
#include "acceleration/device/power.h"
#include "acceleration/device/probe_memory.h"
#include "acceleration/device/probe_thread.h"
#include "acceleration/state/default_folder.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "configuration/settings.h"
#include "configuration/variables.h"

namespace gearbox {
namespace {

DeviceFacts Canonicalised(DeviceFacts facts) {
  for (auto& [variable, value] : facts) {
    if (variable == kGpuStatus) {
      absl::AsciiStrToUpper(&value);
    } else if (!Version::Parse(value) || absl::StartsWith(variable, "tflite.")) {
      value = CanonicalValue(variable, value);  // A number of an app's own keeps its sign.
    }
  }
  return facts;
}

std::optional<std::string> Find(const DeviceFacts& facts, const std::string& variable) {
  const auto found = facts.find(variable);
  if (found == facts.end()) return std::nullopt;
  return found->second;
}

bool IsProcessorVariable(absl::string_view variable) {
  return absl::StartsWith(variable, "gearbox.cpu.");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> Device::Open(Options options) {
  if (options.database == nullptr && !options.compatibility_db.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(options.database,
                             CompatibilityDatabase::Load(options.compatibility_db));
  }
  if (options.state_dir == kNoStateDir) options.state_dir.clear();
  options.facts = Canonicalised(std::move(options.facts));
  return std::unique_ptr<Device>(new Device(std::move(options)));
}

Device::Device(Options options) : options_(std::move(options)) {
  if (!options_.gather) return;
  sources_.push_back({"the system",
                      [](absl::string_view variable) {
                        return (IsSystemVariable(variable) && !IsProcessorVariable(variable) &&
                                !IsPowerVariable(variable)) ||
                               absl::StartsWith(variable, "tflite.soc_");
                      },
                      [this] { return SystemFacts(*options_.system); }});
  sources_.push_back({"the processor", IsProcessorVariable, ProcessorFacts});
  sources_.push_back(
      {"the sensors", IsPowerVariable, [this] { return PowerFacts(*options_.system); }});
  AddDriver("OpenGL ES", IsOpenGlVariable, OpenGlStamp, ProbeOpenGl);
  for (const auto& entry : options_.registry->Drivers()) {
    const Driver& driver = entry.second;
    if (!driver.probe || driver.facts_prefix.empty()) continue;
    AddDriver(
        entry.first,
        [prefix = driver.facts_prefix](absl::string_view variable) {
          return absl::StartsWith(variable, prefix);
        },
        [stamp = driver.stamp] { return stamp ? stamp(Settings().tflite_settings(), {}) : ""; },
        driver.probe);
  }
}

void Device::AddDriver(const std::string& name, Source::Filter gives,
                       std::function<std::string()> stamp, Source::Gather probe) {
  auto gather = [this, name, stamp = std::move(stamp), probe = std::move(probe)] {
    const auto ask = [&] { return ProbeWithDeadline(name, probe); };
    if (options_.state_dir.empty()) return ask();
    return ProbeOnce(options_.state_dir, name, absl::StrCat(kVersion, SystemStamp(), stamp()), ask);
  };
  sources_.push_back({name, std::move(gives), std::move(gather)});
}

const DeviceFacts& Device::FactsOf(Source& source) {
  if (source.facts) return *source.facts;
  absl::StatusOr<DeviceFacts> facts = source.gather();
  if (!facts.ok()) notes_.push_back(absl::StrCat(source.name, ": ", facts.status().message()));
  return source.facts.emplace(Canonicalised(std::move(facts).value_or(DeviceFacts())));
}

std::optional<std::string> Device::Fact(const std::string& variable) {
  if (std::optional<std::string> given = Find(options_.facts, variable)) return given;
  for (Source& source : sources_) {
    if (!source.gives(variable)) continue;
    if (std::optional<std::string> value = Find(FactsOf(source), variable)) return value;
  }
  return std::nullopt;
}

std::string Device::KnownStatus(const std::string& status) {
  if (status == "SUPPORTED" || status == "UNSUPPORTED") return status;
  if (!status.empty() && status != "UNKNOWN") {
    notes_.push_back(
        absl::StrCat(kGpuStatus, ": \"", status,
                     "\" is neither SUPPORTED nor UNSUPPORTED, so it counts as UNKNOWN"));
  }
  return "UNKNOWN";
}

std::optional<std::string> Device::Derived(const std::string& variable) {
  if (options_.database == nullptr) return Fact(variable);
  const auto [entry, is_new] = derived_.try_emplace(variable);
  std::optional<std::string>& value = entry->second;
  if (!is_new) return value;
  value =
      options_.database->Derive(variable, [this](const std::string& name) { return Fact(name); });
  if (variable == kGpuStatus) value = KnownStatus(value.value_or(""));
  return value;
}

std::optional<std::string> Device::Get(const std::string& variable) {
  const std::lock_guard lock(mutex_);
  return Derived(variable);
}

DeviceFacts Device::All() {
  const std::lock_guard lock(mutex_);
  DeviceFacts all = options_.facts;
  for (Source& source : sources_) {
    for (const auto& fact : FactsOf(source)) {
      if (source.gives(fact.first)) all.insert(fact);
    }
  }
  if (options_.database == nullptr) return all;
  const auto facts = [this](const std::string& name) { return Fact(name); };
  for (const auto& [variable, value] : options_.database->DeriveAll(facts)) all[variable] = value;
  all[kGpuStatus] = KnownStatus(all[kGpuStatus]);
  return all;
}

std::string Device::SystemStamp() {
  std::call_once(has_stamp_, [this] { stamp_ = StampOf(*options_.system); });
  return stamp_;
}

std::vector<std::string> Device::notes() const {
  const std::lock_guard lock(mutex_);
  return notes_;
}

}  // namespace gearbox
