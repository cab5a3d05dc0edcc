// Chats with SmolLM2: generate MODEL TOKENIZER [PROMPT]. See docs/language-models.md.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "acceleration/validation/child.h"
#include "configuration/settings_json.h"
#include "examples/language_model/language_model.h"
#include "examples/language_model/tokenizer.h"

namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

struct Flags {
  std::string model;
  std::string tokenizer;
  std::optional<std::string> prompt;
  std::string system = "You are a helpful AI assistant named SmolLM, trained by Hugging Face";
  std::string settings;
  std::optional<int> threads;
  int max_tokens = 256;
  double temperature = 0;
  unsigned seed = 0;
  bool prints_tokens = false;
};

// A conversation in ChatML, in which a turn is: <|im_start|>ROLE\nTEXT<|im_end|>\n
class Chat {
 public:
  Chat(const Flags& flags, LanguageModel& model, const Tokenizer& tokenizer, int start, int end)
      : flags_(flags),
        model_(model),
        tokenizer_(tokenizer),
        start_(start),
        end_(end),
        random_(flags.seed) {}

  absl::Status Tell(const std::string& role, const std::string& text) {
    pending_.push_back(start_);
    if (absl::Status status = tokenizer_.Encode(role + "\n" + text, pending_); !status.ok()) {
      return status;
    }
    return EndTurn();
  }

  // Prints the answer as it comes.
  absl::Status Answer() {
    pending_.push_back(start_);
    if (absl::Status status = tokenizer_.Encode("assistant\n", pending_); !status.ok()) {
      return status;
    }
    const std::vector<int> prompt = pending_;
    std::vector<int> answer;
    const Clock::time_point asked = Clock::now();
    Clock::time_point first;
    do {
      const auto scores = model_.Feed(std::exchange(pending_, {}));
      if (!scores.ok()) return scores.status();
      if (answer.empty()) first = Clock::now();
      answer.push_back(Pick(*scores));
      if (answer.back() == end_) break;
      pending_.push_back(answer.back());
      std::cout << tokenizer_.Decode(answer.back()) << std::flush;
    } while (answer.size() < static_cast<size_t>(flags_.max_tokens) && model_.room() > 0);
    const Milliseconds rest = Clock::now() - first;
    std::cout << '\n' << std::flush;

    if (model_.room() == 0) std::fputs("The model's cache is full.\n", stderr);
    if (flags_.prints_tokens) {
      std::cerr << "prompt: " << absl::StrJoin(prompt, " ") << '\n';
      std::cerr << "answer: " << absl::StrJoin(answer, " ") << '\n';
    }
    std::fprintf(stderr, "%zu tokens read in %.0f ms, and %zu more written in %.0f ms, on %s\n",
                 prompt.size(), Milliseconds(first - asked).count(), answer.size() - 1,
                 rest.count(), model_.runner().record().candidate.c_str());
    return EndTurn();
  }

 private:
  absl::Status EndTurn() {
    pending_.push_back(end_);
    return tokenizer_.Encode("\n", pending_);
  }

  int Pick(absl::Span<const float> scores) {
    const float* const best = std::max_element(scores.begin(), scores.end());
    if (flags_.temperature == 0 || !std::isfinite(*best)) {
      return static_cast<int>(best - scores.begin());
    }
    std::vector<double> weights;
    for (const float score : scores) {
      weights.push_back(std::isnan(score) ? 0 : std::exp((score - *best) / flags_.temperature));
    }
    return std::discrete_distribution<int>(weights.begin(), weights.end())(random_);
  }

  const Flags& flags_;
  LanguageModel& model_;
  const Tokenizer& tokenizer_;
  const int start_;
  const int end_;
  std::mt19937 random_;
  std::vector<int> pending_;  // What the model has not been fed yet.
};

absl::Status Run(const Flags& flags) {
  const absl::StatusOr<Tokenizer> tokenizer = Tokenizer::Load(flags.tokenizer);
  if (!tokenizer.ok()) return tokenizer.status();
  const absl::StatusOr<int> start = tokenizer->Special("<|im_start|>");
  const absl::StatusOr<int> end = tokenizer->Special("<|im_end|>");
  if (!start.ok() || !end.ok()) return start.ok() ? end.status() : start.status();

  absl::StatusOr<gearbox::Settings> settings = gearbox::Settings();
  if (!flags.settings.empty()) settings = gearbox::LoadJsonSettings(flags.settings);
  if (!settings.ok()) return settings.status();
  gearbox::RunnerOptions options;
  options.num_threads = flags.threads;
  absl::StatusOr<LanguageModel> model = LanguageModel::Open(flags.model, *settings, options);
  if (!model.ok()) return model.status();

  Chat chat(flags, *model, *tokenizer, *start, *end);
  absl::Status status = chat.Tell("system", flags.system);
  const auto ask = [&](absl::string_view question) {
    if (status.ok()) status = chat.Tell("user", std::string(question));
    if (status.ok()) status = chat.Answer();
  };
  if (flags.prompt) ask(*flags.prompt);
  for (std::string line; !flags.prompt && status.ok() && std::getline(std::cin, line);) {
    ask(absl::StripSuffix(line, "\r"));
  }
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  gearbox::ServeValidationIfAsked(argc, argv);
  Flags flags;
  CLI::App app("Generates text with a language model");
  app.add_option("model", flags.model, "The .tflite file")->required();
  app.add_option("tokenizer", flags.tokenizer, "The model's tokenizer.json")->required();
  app.add_option("prompt", flags.prompt, "Without it, each line of the standard input is a turn");
  app.add_option("--system", flags.system, "The system prompt");
  app.add_option("--max-tokens", flags.max_tokens, "For each answer")->check(CLI::PositiveNumber);
  app.add_option("--temperature", flags.temperature, "0 always takes the likeliest token")
      ->check(CLI::Range(0.0, 100.0));
  app.add_option("--seed", flags.seed, "For a temperature above 0");
  app.add_option("--threads", flags.threads, "For the CPU")->check(CLI::Range(1, 256));
  app.add_option("--settings", flags.settings, "Settings or a policy, in JSON");
  app.add_flag("--print-tokens", flags.prints_tokens, "Also print the tokens' numbers");
  CLI11_PARSE(app, argc, app.ensure_utf8(argv));

  const absl::Status status = Run(flags);
  if (!status.ok()) std::cerr << "error: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
