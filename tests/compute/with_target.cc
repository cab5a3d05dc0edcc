// Linked into the command, this hides the instruction sets that are better than the one that
// TEST_INSTRUCTION_SET names, so that whole models can be tested on each.

#include <cpuinfo.h>

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "hwy/targets.h"

namespace {

// The status of a process whose machine lacks the target.
constexpr int kSkipped = 77;

[[maybe_unused]] const bool kIsChosen = [] {
  const char* name = std::getenv("TEST_INSTRUCTION_SET");
  if (name == nullptr) return false;
  // This one is no target of Highway's.
  const bool has_narrow_vnni = std::string_view(name) == "AVX_VNNI";
  if (has_narrow_vnni) name = "AVX2";
#if CPUINFO_ARCH_X86_64
  // To Highway, AVX3 is AVX-512 without VNNI.
  if (cpuinfo_initialize()) cpuinfo_isa.avx512vnni = false;
  if (has_narrow_vnni && !cpuinfo_isa.avxvnni) std::_Exit(kSkipped);
  cpuinfo_isa.avxvnni = has_narrow_vnni;
  // XNNPACK asks cpuinfo.
  if (std::string_view(name) != "AVX3") cpuinfo_isa.avx512f = false;
  if (std::string_view(name) == "SSE2") {
    cpuinfo_isa.avx2 = cpuinfo_isa.fma3 = cpuinfo_isa.f16c = cpuinfo_isa.avx = false;
    cpuinfo_isa.sse4_1 = cpuinfo_isa.ssse3 = false;
  }
#endif
  // A better target has a lower bit.
  for (int64_t left = hwy::SupportedTargets(); left != 0; left &= left - 1) {
    if (std::string_view(hwy::TargetName(left & -left)) != name) continue;
    hwy::SetSupportedTargetsForTest(left);
    return true;
  }
  std::_Exit(kSkipped);
}();

}  // namespace
