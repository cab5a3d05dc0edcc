// Gearbox's side of compare_litert.py; litert/worker.py is the other, and describes the arguments.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "acceleration/runner.h"
#include "acceleration/validation/child.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "benchmarks/measuring.h"
#include "configuration/settings_file.h"

namespace gearbox {
namespace {

// Returns the time of the invocation alone.
absl::StatusOr<double> Run(Runner& runner, const std::vector<std::string>& inputs) {
  for (size_t position = 0; position < inputs.size(); ++position) {
    const TfLiteTensor* tensor = runner.input(position);
    if (tensor == nullptr || tensor->bytes != inputs[position].size()) {
      return Invalid("input ", position, " does not fit the model");
    }
    std::copy(inputs[position].begin(), inputs[position].end(), tensor->data.raw);
  }
  const auto start = Clock::now();
  GEARBOX_RETURN_IF_ERROR(runner.Run());
  return SecondsSince(start);
}

// SETTINGS STATE_DIR MODEL THREADS PRIMER [DIMS FILE]..., where the folder may be empty.
absl::Status Work(const std::vector<std::string>& words) {
  if (words.size() < 5 || words.size() % 2 == 0) return Invalid("run compare_litert.py instead");
  GEARBOX_ASSIGN_OR_RETURN(const Settings settings, LoadSettings(words[0]));
  RunnerOptions options;
  options.state_dir = words[1];
  options.num_threads = std::strtol(words[3].c_str(), nullptr, 10);
  if (!words[4].empty()) {
    GEARBOX_ASSIGN_OR_RETURN(const auto primer, Runner::Open(words[4], settings, options));
    GEARBOX_RETURN_IF_ERROR(primer->Run());
  }
  std::vector<std::string> inputs;
  for (size_t at = 5; at < words.size(); at += 2) {
    std::vector<int>& dims = options.input_shapes[inputs.size()];
    for (const absl::string_view dim : absl::StrSplit(words[at], ',', absl::SkipEmpty())) {
      if (!absl::SimpleAtoi(dim, &dims.emplace_back())) return Invalid("bad shape ", words[at]);
    }
    GEARBOX_ASSIGN_OR_RETURN(inputs.emplace_back(), ReadFile(words[at + 1], size_t{1} << 30));
  }

  const Launch launch;
  GEARBOX_ASSIGN_OR_RETURN(const auto runner, Runner::Open(words[2], settings, std::move(options)));
  return launch.Serve([&] { return Run(*runner, inputs); }, [&] { runner->Settle(); });
}

}  // namespace
}  // namespace gearbox

int main(int argc, char** argv) {
  gearbox::ServeValidationIfAsked(argc, argv);
  const absl::Status status = gearbox::Work({argv + 1, argv + argc});
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  return status.ok() ? 0 : 1;
}
