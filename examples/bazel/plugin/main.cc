// Runs a model with the plugin and without it, and compares the answers.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "acceleration/runner.h"
#include "plugin/policy.h"

namespace {

// The model must have an int8 input and an int8 output.
absl::StatusOr<std::vector<int8_t>> Scores(const char* model_path,
                                           const gearbox::Settings& settings) {
  const auto opened = gearbox::Runner::Open(model_path, settings);
  if (!opened.ok()) return opened.status();
  gearbox::Runner& runner = **opened;
  int8_t* input = runner.typed_input<int8_t>(0);
  if (input == nullptr || runner.typed_output<int8_t>(0) == nullptr) {
    return absl::InvalidArgumentError("the model is not an int8 one");
  }
  for (size_t i = 0; i < runner.input(0)->bytes; ++i) input[i] = static_cast<int8_t>(i % 100);
  if (absl::Status status = runner.Run(); !status.ok()) return status;

  const gearbox::DecisionRecord record = runner.record();
  std::printf("Ran on %s, which took %d of %d nodes\n", record.candidate.c_str(),
              record.delegated_nodes, record.total_nodes);
  const int8_t* scores = runner.typed_output<int8_t>(0);
  return std::vector<int8_t>(scores, scores + runner.output(0)->bytes);
}

}  // namespace

int main(int argc, char** argv) {
  const char* model_path = argc == 2 ? argv[1] : "";
  const auto actual = Scores(model_path, example::SoftmaxPolicy());
  const auto expected = actual.ok() ? Scores(model_path, {}) : actual;
  if (!expected.ok()) {
    std::fprintf(stderr, "%s\n", std::string(expected.status().message()).c_str());
    return 1;
  }
  // Rounding may differ by one step.
  const bool agree = std::equal(actual->begin(), actual->end(), expected->begin(), expected->end(),
                                [](int a, int b) { return std::abs(a - b) <= 1; });
  std::puts(agree ? "The answers agree" : "The answers differ");
  return agree ? 0 : 1;
}
