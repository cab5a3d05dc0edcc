#include "configuration/variables.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace gearbox {
namespace {

constexpr const char* kSystemVariables[] = {
    "tflite.android_sdk_version",
    "tflite.manufacturer",
    "tflite.device_model",
    "tflite.device_name",
    "gearbox.os",
    "gearbox.os_name",
    "gearbox.os_version",
    "gearbox.os_build",
    "gearbox.kernel_version",
    kArchitecture,
    "gearbox.memory_mb",
    "gearbox.emulator",
    "gearbox.cpu.name",
    kCpuCores,
    kCpuLittleCores,
    "gearbox.cpu.fp16",
    "gearbox.cpu.dot_product",
    "gearbox.cpu.vector_bits",
    kThermalStatus,
    kPowerSaving,
    kOnBattery,
    kBatteryPercent,
};

// Those of the model, of drivers, and of the database, which may ask a driver.
constexpr const char* kOtherVariables[] = {
    kModelFingerprint,
    kModelName,
    kModelOps,
    kModelQuantized,
    kGpuModel,
    kGpuStatus,
    "tflite.gpu_vendor",
    "tflite.opengl_es_version",
    "tflite.opengl_driver_version",
    "tflite.soc_model",
    "tflite.soc_vendor",
    "tflite.use_case",
    "tflite.nnapi_accelerator",
};

constexpr absl::string_view kDigits = "0123456789";
constexpr absl::string_view kVersionCharacters = "0123456789.";
constexpr absl::string_view kWordCharacters = "abcdefghijklmnopqrstuvwxyz0123456789_";

absl::string_view TakeWhile(absl::string_view& text, absl::string_view characters) {
  const absl::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

// "(samsung_xclipse_920)_on_vulkan_1.1.179)", where the outer brackets and the version are
// optional.
std::optional<std::string> XclipseName(absl::string_view text) {
  absl::ConsumePrefix(&text, "(");
  if (!absl::ConsumePrefix(&text, "samsung_xclipse_")) return std::nullopt;
  const absl::string_view number = TakeWhile(text, kDigits);
  if (!absl::ConsumePrefix(&text, ")_on_vulkan")) return std::nullopt;
  absl::ConsumeSuffix(&text, ")");
  if (!text.empty() && (text[0] != '_' || absl::StrContains(text, ')'))) return std::nullopt;
  return absl::StrCat("angle_(samsung_xclipse_", number, ")_on_vulkan");
}

struct VulkanRenderer {
  absl::string_view vendor;
  absl::string_view device;
  absl::string_view driver;  // Without its version.
};

// "vendor,_vulkan_1.3_(device_(0x1f)),_driver_1.2)"
std::optional<VulkanRenderer> SplitRenderer(absl::string_view text) {
  VulkanRenderer parts;
  parts.vendor = TakeWhile(text, kWordCharacters);
  if (!absl::ConsumePrefix(&text, ",")) return std::nullopt;
  absl::ConsumePrefix(&text, "_");
  if (!absl::ConsumePrefix(&text, "vulkan_")) return std::nullopt;
  TakeWhile(text, kVersionCharacters);
  absl::ConsumePrefix(&text, "_");
  if (!absl::ConsumePrefix(&text, "(") || !absl::ConsumeSuffix(&text, ")")) return std::nullopt;
  constexpr absl::string_view kIdStart = "_(0x";
  const size_t id = text.rfind(kIdStart);
  if (id == absl::string_view::npos) return std::nullopt;
  parts.device = text.substr(0, id);
  text.remove_prefix(id + kIdStart.size());
  TakeWhile(text, "0123456789abcdef");
  if (!absl::ConsumePrefix(&text, ")),")) return std::nullopt;
  absl::ConsumePrefix(&text, "_");
  parts.driver = text.substr(0, text.find_last_not_of(kVersionCharacters) + 1);
  return parts;
}

bool IsPowerVrName(absl::string_view text) {
  return absl::StartsWith(text, "powervr_") &&
         text.find_first_not_of(kWordCharacters) == absl::string_view::npos;
}

// `text` is what follows "angle_(".
std::optional<std::string> AngleName(absl::string_view text) {
  if (std::optional<std::string> name = XclipseName(text)) return name;
  const std::optional<VulkanRenderer> parts = SplitRenderer(text);
  if (!parts) return std::nullopt;
  auto [vendor, device, driver] = *parts;
  const bool is_venus = (vendor == "intel" || vendor == "arm" || vendor == "amd") &&
                        absl::StartsWith(device, "virtio_gpu_venus_(") &&
                        absl::EndsWith(device, ")") && driver == "venus_";
  const bool is_powervr = vendor == "imagination_technologies" && IsPowerVrName(device) &&
                          absl::ConsumeSuffix(&driver, "_vulkan_driver_") && IsPowerVrName(driver);
  if (!is_venus && !is_powervr) return std::nullopt;
  return absl::StrCat("angle_(", device, ")");
}

size_t AfterCharacter(absl::string_view text, size_t position) {
  ++position;
  while (position < text.size() && (text[position] & 0xC0) == 0x80) ++position;
  return position;
}

}  // namespace

std::vector<absl::string_view> KnownVariables() {
  std::vector<absl::string_view> names(std::begin(kOtherVariables), std::end(kOtherVariables));
  names.insert(names.end(), std::begin(kSystemVariables), std::end(kSystemVariables));
  return names;
}

bool IsSystemVariable(absl::string_view variable) {
  return std::find(std::begin(kSystemVariables), std::end(kSystemVariables), variable) !=
         std::end(kSystemVariables);
}

bool IsPowerVariable(absl::string_view variable) {
  return variable == kThermalStatus || variable == kPowerSaving || variable == kOnBattery ||
         variable == kBatteryPercent;
}

std::string WithPlainSpaces(absl::string_view value) {
  return absl::StrReplaceAll(value, {{"\u00A0", " "}});
}

std::string CanonicalValue(absl::string_view variable, absl::string_view value) {
  std::string canonical(value);
  for (char& c : canonical) c = c == ' ' || c == '-' ? '_' : absl::ascii_tolower(c);
  absl::string_view rest = canonical;
  if (variable != kGpuModel || !absl::ConsumePrefix(&rest, "angle_(")) return canonical;
  return AngleName(rest).value_or(canonical);
}

bool MatchesGlob(absl::string_view pattern, absl::string_view text) {
  // Only the latest star is ever revisited, so the time is at most the product of the lengths.
  size_t after_star = absl::string_view::npos;
  size_t star_end = 0;
  size_t p = 0;
  for (size_t t = 0; t < text.size();) {
    const bool has_more = p < pattern.size();
    if (has_more && pattern[p] == '*') {
      after_star = ++p;
      star_end = t;
    } else if (has_more && (pattern[p] == '?' || pattern[p] == text[t])) {
      t = pattern[p] == '?' ? AfterCharacter(text, t) : t + 1;
      ++p;
    } else if (after_star != absl::string_view::npos) {
      p = after_star;
      t = star_end = AfterCharacter(text, star_end);
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == absl::string_view::npos;
}

std::optional<Version> Version::Consume(absl::string_view& text) {
  Version version;
  text = absl::StripAsciiWhitespace(text);
  version.negative_ = absl::ConsumePrefix(&text, "-");
  if (absl::StartsWithIgnoreCase(text, "v")) text.remove_prefix(1);
  do {
    absl::string_view digits = TakeWhile(text, kDigits);
    if (digits.empty()) return std::nullopt;
    TakeWhile(digits, "0");
    version.parts_.emplace_back(digits);
  } while (text.size() > 1 && absl::ascii_isdigit(text[1]) && absl::ConsumePrefix(&text, "."));
  while (!version.parts_.empty() && version.parts_.back().empty()) version.parts_.pop_back();
  if (version.parts_.empty()) version.negative_ = false;
  return version;
}

std::optional<Version> Version::AtStartOf(absl::string_view text) { return Consume(text); }

std::optional<Version> Version::Parse(absl::string_view text) {
  std::optional<Version> version = Consume(text);
  if (!text.empty()) return std::nullopt;
  return version;
}

bool Version::operator<(const Version& other) const {
  if (negative_ != other.negative_) return negative_;
  const std::vector<std::string>& left = negative_ ? other.parts_ : parts_;
  const std::vector<std::string>& right = negative_ ? parts_ : other.parts_;
  return std::lexicographical_compare(left.begin(), left.end(), right.begin(), right.end(),
                                      [](const std::string& a, const std::string& b) {
                                        return a.size() != b.size() ? a.size() < b.size() : a < b;
                                      });
}

}  // namespace gearbox
