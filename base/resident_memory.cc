#include "base/resident_memory.h"

#include <sys/resource.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "base/file.h"

namespace gearbox {

int64_t PeakResidentKilobytes() {
  // getrusage also counts the memory of the process that started this one, so it comes second.
  constexpr std::string_view kField = "VmHWM:";
  const std::string status = ReadFile("/proc/self/status", 1 << 20).value_or("");
  if (const size_t at = status.find(kField); at != std::string::npos) {
    return std::strtoll(&status[at + kField.size()], nullptr, 10);
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

}  // namespace gearbox
