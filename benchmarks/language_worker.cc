// Gearbox's side of compare_language_models.py; litert/language_worker.py is the other, and
// describes the tasks.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "acceleration/runner.h"
#include "acceleration/validation/child.h"
#include "base/status_macros.h"
#include "benchmarks/measuring.h"

namespace gearbox {
namespace {

constexpr int kPromptTokens = 16;
constexpr int kGeneratedTokens = 64;

int CountOf(const Entry& entry) {
  return static_cast<int>(entry.input("tokens")->bytes / sizeof(int32_t));
}

int CacheLength(const Entry& entry) {
  const TfLiteIntArray* dims = entry.input("kv_cache_k_0")->dims;
  return std::max(dims->data[1], dims->data[2]);
}

void SetInputs(Entry& entry, int position, int first_token) {
  const int count = CountOf(entry);
  std::iota(entry.typed_input<int32_t>("tokens"), entry.typed_input<int32_t>("tokens") + count,
            first_token);
  std::iota(entry.typed_input<int32_t>("input_pos"),
            entry.typed_input<int32_t>("input_pos") + count, position);
  float* mask = entry.typed_input<float>("mask");
  for (int row = 0, length = CacheLength(entry); mask != nullptr && row < count; ++row) {
    mask = std::fill_n(mask, position + row + 1, 0.0F);
    mask = std::fill_n(mask, length - position - row - 1, -INFINITY);
  }
}

absl::Status Generate(Entry& prefill, Entry& decode) {
  SetInputs(prefill, 0, 1);
  GEARBOX_RETURN_IF_ERROR(prefill.Run());
  const size_t words = decode.output("logits")->bytes / sizeof(float);
  for (int step = 0, token = 1; step < kGeneratedTokens; ++step) {
    SetInputs(decode, kPromptTokens + step, token);
    GEARBOX_RETURN_IF_ERROR(decode.Run());
    const float* logits = decode.typed_output<float>("logits");
    token = static_cast<int>(std::max_element(logits, logits + words) - logits);
  }
  return absl::OkStatus();
}

// MODEL PREFILL_SIGNATURE THREADS TASK
absl::Status Work(const std::vector<std::string>& words) {
  if (words.size() != 4) return Invalid("run compare_language_models.py instead");
  const std::string& task = words[3];
  RunnerOptions options;
  options.signature = task == "prefill" ? words[1] : "decode";
  options.num_threads = std::strtol(words[2].c_str(), nullptr, 10);

  const Launch launch;
  GEARBOX_ASSIGN_OR_RETURN(const auto runner, Runner::Open(words[0], {}, std::move(options)));
  Entry* prefill = nullptr;
  if (task == "generate") {
    GEARBOX_RETURN_IF_ERROR(runner->CarryOverByName().status());
    GEARBOX_ASSIGN_OR_RETURN(prefill, runner->Signature(words[1]));
  } else {
    for (const std::string& name : runner->input_names()) {
      if (!absl::StartsWith(name, "kv_cache_")) continue;
      std::fill_n(runner->typed_input<float>(name), runner->input(name)->bytes / sizeof(float),
                  0.1F);
    }
    const int length = CacheLength(*runner);
    SetInputs(*runner,
              task == "prefill"  ? 0
              : task == "decode" ? std::min(64, length / 2)
                                 : length - 1,
              1);
  }
  return launch.Serve([&]() -> absl::StatusOr<double> {
    const auto start = Clock::now();
    GEARBOX_RETURN_IF_ERROR(prefill != nullptr ? Generate(*prefill, *runner) : runner->Run());
    return SecondsSince(start);
  });
}

}  // namespace
}  // namespace gearbox

int main(int argc, char** argv) {
  gearbox::ServeValidationIfAsked(argc, argv);
  const absl::Status status = gearbox::Work({argv + 1, argv + argc});
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  return status.ok() ? 0 : 1;
}
