// Runs a model under an embedded policy that chooses XNNPACK.

#include <cstdio>
#include <cstring>
#include <string>

#include "acceleration/runner.h"
#include "probes/xnnpack_policy.h"

namespace {

absl::Status Run(const char* model_path) {
  const auto opened = gearbox::Runner::Open(model_path, XnnpackPolicy());
  if (!opened.ok()) return opened.status();
  gearbox::Runner& runner = **opened;
  std::memset(runner.input(0)->data.data, 0, runner.input(0)->bytes);
  absl::Status status = runner.Run();
  if (status.ok()) std::printf("Ran on %s\n", runner.record().candidate.c_str());
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Run(argv[argc - 1]);
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  return status.ok() ? 0 : 1;
}
