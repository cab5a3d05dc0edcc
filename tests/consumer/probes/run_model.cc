// Runs a model under an embedded policy that chooses XNNPACK, or the CPU engine alone.

#include <cstdio>
#include <cstring>
#include <string>

#include "acceleration/runner.h"

#ifdef WITH_CPU_PLUGIN
#include "acceleration/validation/child.h"
#include "probes/cpu_policy.h"
constexpr auto kPolicy = CpuPolicy;
#else
#include "probes/xnnpack_policy.h"
constexpr auto kPolicy = XnnpackPolicy;
#endif

namespace {

absl::Status Run(const char* model_path) {
  const auto opened = gearbox::Runner::Open(model_path, kPolicy());
  if (!opened.ok()) return opened.status();
  gearbox::Runner& runner = **opened;
  std::memset(runner.input(0)->data.data, 0, runner.input(0)->bytes);
  absl::Status status = runner.Run();
  if (status.ok()) std::printf("Ran on %s\n", runner.record().candidate.c_str());
  return status;
}

}  // namespace

int main(int argc, char** argv) {
#ifdef WITH_CPU_PLUGIN
  gearbox::ServeValidationIfAsked(argc, argv);
#endif
  const absl::Status status = Run(argv[argc - 1]);
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  return status.ok() ? 0 : 1;
}
