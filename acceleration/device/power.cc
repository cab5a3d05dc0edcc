#include "acceleration/device/power.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "configuration/variables.h"

namespace gearbox {
namespace {

constexpr char kThermalFolder[] = "/sys/class/thermal";
constexpr char kSupplyFolder[] = "/sys/class/power_supply";

// Android's AThermalStatus.
enum Status : uint8_t { kNone, kLight, kModerate, kSevere, kCritical };

std::optional<int> ParseNumber(absl::string_view text) {
  int number = 0;
  if (!absl::SimpleAtoi(text, &number)) return std::nullopt;
  return number;
}

std::string Word(const System& system, const std::string& path) {
  return std::string(absl::StripAsciiWhitespace(system.Text(path.c_str())));
}

// Linux slows the processor at a passive trip point, and shuts down at a critical one. Temperatures
// are in thousandths of a degree. Active trip points only start fans.
std::optional<int> StatusAt(int temperature, absl::string_view trip_type, int trip) {
  if (trip <= 0) return std::nullopt;  // It is switched off.
  const auto is_within = [&](int degrees) { return temperature >= trip - 1000 * degrees; };
  if (trip_type == "passive") return is_within(0) ? kModerate : is_within(5) ? kLight : kNone;
  if (trip_type == "hot") return is_within(0) ? kSevere : kNone;
  if (trip_type != "critical") return std::nullopt;
  return is_within(5) ? kCritical : is_within(10) ? kSevere : is_within(20) ? kLight : kNone;
}

// Of the zone that is worst off.
std::optional<int> LinuxThermalStatus(const System& system) {
  std::optional<int> worst;
  for (const std::string& name : system.Names(kThermalFolder)) {
    if (!absl::StartsWith(name, "thermal_zone")) continue;
    const std::string zone = absl::StrCat(kThermalFolder, "/", name);
    const std::optional<int> temperature = ParseNumber(Word(system, zone + "/temp"));
    for (int index = 0; temperature; ++index) {
      const std::string trip = absl::StrCat(zone, "/trip_point_", index);
      const std::string type = Word(system, trip + "_type");
      if (type.empty()) break;
      const int limit = ParseNumber(Word(system, trip + "_temp")).value_or(0);
      worst = std::max(worst, StatusAt(*temperature, type, limit));
    }
  }
  return worst;
}

void AddBatteryFacts(const System& system, DeviceFacts& facts) {
  int batteries = 0, total = 0;
  bool is_discharging = false;
  for (const std::string& name : system.Names(kSupplyFolder)) {
    const std::string supply = absl::StrCat(kSupplyFolder, "/", name, "/");
    // A mouse's battery has the scope "Device".
    if (Word(system, supply + "type") != "Battery" || Word(system, supply + "scope") == "Device")
      continue;
    const std::optional<int> percent = ParseNumber(Word(system, supply + "capacity"));
    if (!percent) continue;
    ++batteries;
    total += std::clamp(*percent, 0, 100);
    is_discharging |= Word(system, supply + "status") == "Discharging";
  }
  if (batteries == 0) return;
  facts[kBatteryPercent] = absl::StrCat(total / batteries);
  facts[kOnBattery] = is_discharging ? "true" : "false";
}

// The two files through which a desktop's power saver acts.
void AddPowerSaving(const System& system, DeviceFacts& facts) {
  const std::string profile = Word(system, "/sys/firmware/acpi/platform_profile");
  const std::string preference =
      Word(system, "/sys/devices/system/cpu/cpufreq/policy0/energy_performance_preference");
  if (profile.empty() && preference.empty()) return;
  const bool saves = profile == "low-power" || profile == "quiet" || preference == "power";
  facts[kPowerSaving] = saves ? "true" : "false";
}

std::optional<int> TakeNumber(DeviceFacts& facts, const char* variable) {
  const std::optional<int> number = ParseNumber(facts[variable]);
  facts.erase(variable);
  return number;
}

}  // namespace

DeviceFacts PowerFacts(const System& system) {
  DeviceFacts facts;
  std::optional<int> status;
  if (const int own = system.ThermalStatus(); own >= 0) status = own;
  // Android keeps apps out of these files, and logs each attempt.
  if (system.Property("ro.build.version.sdk").empty()) {
    if (!status) status = LinuxThermalStatus(system);
    AddBatteryFacts(system, facts);
    AddPowerSaving(system, facts);
  }
  if (status) facts[kThermalStatus] = absl::StrCat(*status);
  return facts;
}

// A reading that is missing counts as lower than any, so a sensor that fails once changes nothing.
std::optional<int> PowerHysteresis::FilterThermal(std::optional<int> status,
                                                  Clock::time_point now) {
  if (status < thermal_) {
    highest_since_ = std::max(highest_since_, status.value_or(-1));
    if (now - held_at_ < kCoolingTime) return thermal_;
    status = highest_since_ < 0 ? std::nullopt : std::optional(highest_since_);
  }
  held_at_ = now;
  highest_since_ = -1;
  return thermal_ = status;
}

DeviceFacts PowerHysteresis::Filter(DeviceFacts reading, Clock::time_point now) {
  if (const auto status = FilterThermal(TakeNumber(reading, kThermalStatus), now)) {
    reading[kThermalStatus] = absl::StrCat(*status);
  }
  const std::optional<int> percent = TakeNumber(reading, kBatteryPercent);
  if (percent && (!battery_ || *percent < *battery_ || *percent >= 100 ||
                  *percent - kLeastBatteryRise >= *battery_)) {
    battery_ = percent;
  }
  if (battery_) reading[kBatteryPercent] = absl::StrCat(*battery_);
  return reading;
}

}  // namespace gearbox
