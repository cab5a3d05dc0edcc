// Which candidates to try, and in what order. A pure function: it touches no back end and no file.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/policy/back_ends.h"
#include "acceleration/policy/candidate.h"
#include "acceleration/policy/decision_inputs.h"
#include "acceleration/record.h"
#include "configuration/settings.h"

namespace gearbox {

struct Decision {
  // Empty if all are excluded and the settings allow no fallback.
  std::vector<Candidate> candidates;
  std::vector<Exclusion> excluded;
  // The positions in `excluded` of a policy's candidates that come before the CPU, and that no rule
  // denies: this device or this version cannot use them.
  std::vector<size_t> unusable;
  std::vector<std::string> matched_rules;  // By name, or as "rules[2]".
  std::vector<ArmAssignment> experiments;
  std::vector<std::string> warnings;
  std::string model_variant;  // Empty for the model that the app opened.

  bool fall_back_on_compilation_error = false;
  bool fall_back_on_execution_error = false;
  // Whether a delegate that takes no node counts as a failure.
  bool pass_over_idle = false;
};

// Takes settings of any type. Fails for a policy that is faulty or too new.
absl::StatusOr<Decision> Decide(const Settings& settings, const DecisionInputs& inputs);

}  // namespace gearbox
