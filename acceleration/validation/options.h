// What an app can add to validation. The policy says whether it happens; see docs/validation.md.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/c/types.h"

namespace gearbox {

// One run's worth of real data. Each string holds the bytes of one tensor, in the type and shape
// that the runner's tensor of that position has. Fields may be added.
struct ValidationSample {
  std::vector<std::string> inputs;
  // If not empty, these are the right answers, in place of the CPU kernels'.
  std::vector<std::string> golden_outputs;
};

// One output of a candidate beside its reference. Fields may be added.
struct OutputToJudge {
  size_t position = 0;
  std::string_view name;
  TfLiteType type = kTfLiteNoType;
  std::vector<int> shape;
  float scale = 0;  // 0 unless it is quantised.
  int32_t zero_point = 0;
  std::string_view actual;
  std::string_view expected;
};

enum class Judgement : uint8_t { kRight, kWrong, kUseTolerance };

// Fields may be added.
struct ValidationOptions {
  // Run first and in this order, before the seeded inputs.
  std::vector<ValidationSample> samples;

  // Asked about each output of each run whose type and shape are right. It is called in the app's
  // own process, perhaps on a background thread.
  std::function<Judgement(const OutputToJudge&)> judge;

  // A program built with gearbox_validation_child. If empty, the app's own program serves, provided
  // that it called ServeValidationIfAsked. With neither, candidates are tried in this process.
  // On Android a bare name, such as "libchild.so", is a file among the app's native libraries.
  std::string child_program;

  // Stored verdicts lapse when this changes. Raise it when the samples or the judge do.
  std::string revision;
};

// Links the code that validates, times and guards candidates, and lets runners use it. Only apps on
// @gearbox//:service need this, and only for settings that gearbox_settings did not embed.
void EnableValidation();

}  // namespace gearbox
