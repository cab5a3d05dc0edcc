#pragma once

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "acceleration/runner.h"

// A decoder as litert-torch exports it, through its generative API or export_hf. It has the
// signature "decode" for one token, and any number of "prefill..." for several at once. Each takes
// tokens, their positions and the caches, and perhaps a mask.
class LanguageModel {
 public:
  static absl::StatusOr<LanguageModel> Open(const std::string& path,
                                            const gearbox::Settings& settings,
                                            gearbox::RunnerOptions options);

  // Adds at least one token to the conversation, and gives the scores of each that could come next.
  // They last until the next call.
  absl::StatusOr<absl::Span<const float>> Feed(absl::Span<const int> tokens);

  // How many more tokens the caches hold.
  size_t room() const { return length_ - position_; }
  const gearbox::Runner& runner() const { return *runner_; }

 private:
  absl::Status Check(const gearbox::Entry& entry) const;
  absl::Status Run(gearbox::Entry& entry, absl::Span<const int> tokens);

  std::unique_ptr<gearbox::Runner> runner_;     // Its own entry is "decode".
  std::map<size_t, gearbox::Entry*> prefills_;  // By the number of tokens.
  size_t length_ = 0;
  size_t position_ = 0;
};
