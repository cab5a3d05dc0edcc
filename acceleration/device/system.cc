#include "acceleration/device/system.h"

#include <cpuinfo.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "acceleration/device/android.h"
#include "base/file.h"
#include "base/fingerprint.h"
#include "base/folder.h"
#include "base/os.h"
#include "base/platform.h"
#include "base/system.h"
#include "configuration/variables.h"

namespace gearbox {
namespace {

constexpr char kSdkProperty[] = "ro.build.version.sdk";
constexpr char kBuildProperty[] = "ro.build.fingerprint";
constexpr char kOsRelease[] = "/etc/os-release";

class RealSystem : public System {
 public:
  std::string Property(const char* name) const override { return platform::Property(name); }

  std::string Text(const char* path) const override {
    return ReadFile(path, size_t{64} << 10).value_or("");
  }

  std::vector<std::string> Names(const char* folder) const override { return ListFolder(folder); }
  int ThermalStatus() const override { return android::ThermalStatus(); }
};

// Sets it to the first value that is not blank, if any.
void Set(DeviceFacts& facts, const char* variable,
         std::initializer_list<absl::string_view> values) {
  for (absl::string_view value : values) {
    // Files end in a line break or a NUL. Spaces stay, as they do in the database.
    value = value.substr(0, value.find_first_of(absl::string_view("\0\n", 2)));
    if (absl::StripAsciiWhitespace(value).empty()) continue;
    facts[variable] = value;
    return;
  }
}

const char* Spelt(bool truth) { return truth ? "true" : "false"; }

bool IsEmulator(const System& system) {
  const std::string hardware = system.Property("ro.hardware");
  return system.Property("ro.kernel.qemu") == "1" || system.Property("ro.boot.qemu") == "1" ||
         hardware == "goldfish" || hardware == "ranchu" || absl::StartsWith(hardware, "cutf");
}

void AddAndroidFacts(const System& system, DeviceFacts& facts) {
  facts["gearbox.os"] = "android";
  facts["gearbox.emulator"] = Spelt(IsEmulator(system));
  Set(facts, "gearbox.os_version", {system.Property("ro.build.version.release")});
  Set(facts, "gearbox.os_build", {system.Property(kBuildProperty)});
  Set(facts, "tflite.android_sdk_version", {system.Property(kSdkProperty)});
  Set(facts, "tflite.manufacturer", {system.Property("ro.product.manufacturer")});
  Set(facts, "tflite.device_model", {system.Property("ro.product.model")});
  Set(facts, "tflite.device_name", {system.Property("ro.product.device")});
  Set(facts, "tflite.soc_vendor", {system.Property("ro.soc.manufacturer")});
  Set(facts, "tflite.soc_model",
      {system.Property("ro.soc.model"), system.Property("ro.board.platform")});
}

absl::string_view ReleaseField(absl::string_view release, absl::string_view start) {
  for (absl::string_view line : absl::StrSplit(release, '\n')) {
    if (!absl::ConsumePrefix(&line, start)) continue;
    const bool is_quoted = line.size() >= 2 && (line[0] == '"' || line[0] == '\'');
    return is_quoted ? line.substr(1, line.rfind(line[0]) - 1) : line;
  }
  return "";
}

void AddLinuxFacts(const System& system, DeviceFacts& facts) {
  const std::string release = system.Text(kOsRelease);
  facts["gearbox.os"] = "linux";
  Set(facts, "gearbox.os_name", {ReleaseField(release, "ID=")});
  Set(facts, "gearbox.os_version", {ReleaseField(release, "VERSION_ID=")});
  Set(facts, "gearbox.os_build", {ReleaseField(release, "BUILD_ID=")});
  Set(facts, "tflite.manufacturer", {system.Text("/sys/class/dmi/id/sys_vendor")});
  Set(facts, "tflite.device_model",
      {system.Text("/sys/class/dmi/id/product_name"), system.Text("/proc/device-tree/model")});
}

[[maybe_unused]] void AddAppleFacts(const System& system, DeviceFacts& facts) {
  facts["gearbox.os"] = kOs == Os::kIos ? "ios" : "macos";
  facts["tflite.manufacturer"] = "Apple";
  Set(facts, "gearbox.os_version", {system.Property("kern.osproductversion")});
  Set(facts, "gearbox.os_build", {system.Property("kern.osversion")});
  Set(facts, "tflite.device_model", {system.Property(kOs == Os::kIos ? "hw.machine" : "hw.model")});
}

[[maybe_unused]] void AddWindowsFacts(const System& system, const KernelFacts& kernel,
                                      DeviceFacts& facts) {
  facts["gearbox.os"] = "windows";
  Set(facts, "gearbox.os_version", {kernel.release});
  Set(facts, "gearbox.os_build", {kernel.build});
  Set(facts, "tflite.manufacturer",
      {system.Property(R"(HARDWARE\DESCRIPTION\System\BIOS\SystemManufacturer)")});
  Set(facts, "tflite.device_model",
      {system.Property(R"(HARDWARE\DESCRIPTION\System\BIOS\SystemProductName)")});
}

// The cores that are built to save power, if the processor has faster ones beside them.
uint32_t LittleCores() {
  static constexpr cpuinfo_uarch kLittle[] = {
      cpuinfo_uarch_cortex_a7,    cpuinfo_uarch_cortex_a35, cpuinfo_uarch_cortex_a53,
      cpuinfo_uarch_cortex_a55r0, cpuinfo_uarch_cortex_a55, cpuinfo_uarch_cortex_a510,
      cpuinfo_uarch_cortex_a520,  cpuinfo_uarch_mistral,    cpuinfo_uarch_tempest,
      cpuinfo_uarch_thunder,      cpuinfo_uarch_icestorm,   cpuinfo_uarch_blizzard};
  uint32_t cores = 0;
  for (const cpuinfo_cluster& cluster :
       absl::MakeSpan(cpuinfo_get_clusters(), cpuinfo_get_clusters_count())) {
    if (std::count(std::begin(kLittle), std::end(kLittle), cluster.uarch) > 0)
      cores += cluster.core_count;
  }
  return cores < cpuinfo_get_cores_count() ? cores : 0;
}

int VectorBits() {
  if (cpuinfo_has_x86_avx512f()) return 512;
  if (cpuinfo_has_x86_avx2()) return 256;
  return cpuinfo_has_x86_sse2() || cpuinfo_has_arm_neon() ? 128 : 0;
}

}  // namespace

const System& System::Real() {
  static const absl::NoDestructor<RealSystem> kSystem;
  return *kSystem;
}

DeviceFacts SystemFacts(const System& system) {
  DeviceFacts facts;
  const KernelFacts kernel = AskKernel();
  Set(facts, "gearbox.kernel_version", {kernel.release});
  Set(facts, kArchitecture, {kernel.architecture});
  if (kernel.memory_bytes > 0) facts["gearbox.memory_mb"] = absl::StrCat(kernel.memory_bytes >> 20);
  if constexpr (kIsWindows) {
    AddWindowsFacts(system, kernel, facts);
  } else if constexpr (kIsApple) {
    AddAppleFacts(system, facts);
  } else if (system.Property(kSdkProperty).empty()) {
    AddLinuxFacts(system, facts);
  } else {
    AddAndroidFacts(system, facts);
  }
  return facts;
}

DeviceFacts ProcessorFacts() {
  DeviceFacts facts;
  if (!cpuinfo_initialize()) return facts;
  if (const cpuinfo_package* package = cpuinfo_get_package(0)) {
    Set(facts, "gearbox.cpu.name", {package->name});
  }
  facts[kCpuCores] = absl::StrCat(cpuinfo_get_cores_count());
  facts[kCpuLittleCores] = absl::StrCat(LittleCores());
  facts["gearbox.cpu.vector_bits"] = absl::StrCat(VectorBits());
  facts["gearbox.cpu.fp16"] =
      Spelt(cpuinfo_has_arm_neon_fp16_arith() || cpuinfo_has_x86_avx512fp16());
  facts["gearbox.cpu.dot_product"] = Spelt(
      cpuinfo_has_arm_neon_dot() || cpuinfo_has_x86_avx512vnni() || cpuinfo_has_x86_avxvnni());
  return facts;
}

std::string StampOf(const System& system) {
  const KernelFacts kernel = AskKernel();
  // On Android the vendor's partition, which has the drivers, is upgraded on its own.
  return FingerprintOfAll({kernel.release, kernel.build, kernel.architecture,
                           system.Text(kOsRelease), system.Property(kBuildProperty),
                           system.Property("ro.vendor.build.fingerprint")});
}

}  // namespace gearbox
