// The variables that a policy's conditions test, and how their values compare.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gearbox {

inline constexpr char kGpuModel[] = "tflite.gpu_model";
inline constexpr char kGpuStatus[] = "tflite.gpu.status";
inline constexpr char kArchitecture[] = "gearbox.architecture";
inline constexpr char kCpuCores[] = "gearbox.cpu.cores";
inline constexpr char kCpuLittleCores[] = "gearbox.cpu.little_cores";

// These change while an app runs.
inline constexpr char kThermalStatus[] = "gearbox.thermal_status";
inline constexpr char kPowerSaving[] = "gearbox.power_saving";
inline constexpr char kOnBattery[] = "gearbox.on_battery";
inline constexpr char kBatteryPercent[] = "gearbox.battery_percent";
bool IsPowerVariable(absl::string_view variable);

inline constexpr char kModelPrefix[] = "model.";
inline constexpr char kModelFingerprint[] = "model.fingerprint";
inline constexpr char kModelName[] = "model.name";
inline constexpr char kModelOps[] = "model.ops";
inline constexpr char kModelQuantized[] = "model.quantized";

// Those that Gearbox or LiteRT defines, apart from plugins' own.
std::vector<absl::string_view> KnownVariables();

// Whether the value is known to be had without loading a driver.
bool IsSystemVariable(absl::string_view variable);

// Text pasted from a web page has no-break spaces.
std::string WithPlainSpaces(absl::string_view value);

// As LiteRT's database spells values: in lower case, with spaces and hyphens as underscores. The
// name of a GPU behind ANGLE also loses its versions.
std::string CanonicalValue(absl::string_view variable, absl::string_view value);

// * stands for any text, and ? for one UTF-8 character.
bool MatchesGlob(absl::string_view pattern, absl::string_view text);

// A whole number or a dotted version, of any size. Parts compare as numbers, and missing ones are
// 0.
class Version {
 public:
  // The version that `text` starts with, as in "6.1.0-13" or "v2".
  static std::optional<Version> AtStartOf(absl::string_view text);
  // The same, with nothing after it.
  static std::optional<Version> Parse(absl::string_view text);

  bool operator<(const Version& other) const;

 private:
  static std::optional<Version> Consume(absl::string_view& text);

  bool negative_ = false;
  // Digits without leading zeros, so that 0 is empty. The last is not 0.
  std::vector<std::string> parts_;
};

}  // namespace gearbox
