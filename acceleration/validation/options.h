// What an app can add to validation. The settings say whether it happens; see docs/validation.md.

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
  // that it called ServeValidationIfAsked. Next comes the program that is installed beside
  // Gearbox's library. With none of these, candidates are tried in this process. On Android a bare
  // name, such as "libchild.so", is a file among the app's native libraries.
  std::string child_program;

  // Stored verdicts lapse when this changes. Raise it when the samples or the judge do.
  std::string revision;
};

// Whether candidates are validated and guarded where the settings say nothing of that. They are,
// unless this is called with false. It is for bare settings, which have no field to opt out with,
// and applies to the models that this process opens afterwards.
void EnableValidation(bool enabled = true);

}  // namespace gearbox
