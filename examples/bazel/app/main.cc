// Runs a model once under a policy that is compiled into the program.

#include <cstdio>
#include <cstring>
#include <string>

#include "acceleration/runner.h"
#include "acceleration/validation/child.h"
#include "app/policy.h"

namespace {

absl::Status Run(const char* model_path) {
  const auto opened = gearbox::Runner::Open(model_path, Policy());
  if (!opened.ok()) return opened.status();
  gearbox::Runner& runner = **opened;

  TfLiteTensor* input = runner.input(0);
  if (input != nullptr) std::memset(input->data.data, 0, input->bytes);
  if (absl::Status status = runner.Run(); !status.ok()) return status;

  const gearbox::DecisionRecord record = runner.record();
  for (const gearbox::Verdict& verdict : record.verdicts) {
    std::printf("%s was tried in %s process: %s\n", verdict.candidate.c_str(),
                verdict.isolated ? "a child" : "this", gearbox::OutcomeName(verdict.outcome));
  }
  std::printf("Ran on %s, which took %d of %d nodes\n", record.candidate.c_str(),
              record.delegated_nodes, record.total_nodes);
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  gearbox::ServeValidationIfAsked(argc, argv);
  const absl::Status status = argc == 2 ? Run(argv[1]) : absl::InvalidArgumentError("name a model");
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  return status.ok() ? 0 : 1;
}
