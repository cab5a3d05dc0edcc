#include "acceleration/validation/plan.h"

#include <algorithm>
#include <cstdint>

#include "schema/policy_generated.h"

namespace gearbox {
namespace {

// As for half precision, a model that is further off than this should not run so.
constexpr double kDefaultBudget = 0.1;

std::optional<double> IfGiven(double bound) {
  return bound >= 0 ? std::optional(bound) : std::nullopt;
}

std::optional<std::chrono::milliseconds> Timeout(int64_t milliseconds) {
  if (milliseconds <= 0) return std::nullopt;
  return std::chrono::milliseconds(std::min<int64_t>(milliseconds, INT32_MAX));
}

void Read(const schema::Validation& validation, ValidationPlan& plan) {
  plan.timeout = Timeout(validation.timeout_ms());
  if (validation.seeded_inputs() >= 0) plan.seeded_inputs = validation.seeded_inputs();
  plan.max_error = validation.max_error();
  plan.in_process = validation.in_process();
  plan.tolerance = {IfGiven(validation.relative_tolerance()),
                    IfGiven(validation.absolute_tolerance())};
  if (validation.outputs() == nullptr) return;
  for (const schema::OutputTolerance* output : *validation.outputs()) {
    plan.outputs.push_back({flatbuffers::GetString(output->name()),
                            output->position(),
                            {IfGiven(output->relative_tolerance()),
                             IfGiven(output->absolute_tolerance()), output->ignore()}});
  }
}

void Read(const schema::Policy& policy, ValidationPlan& plan) {
  if (policy.validation() != nullptr) Read(*policy.validation(), plan);
  if (const schema::Timing* timing = policy.timing()) {
    plan.expected_runs = timing->expected_runs();
    plan.timing_budget = std::chrono::milliseconds(timing->budget_ms());
  }
}

void Read(const tflite::ComputeSettings& settings, ValidationPlan& plan) {
  const tflite::MinibenchmarkSettings* local = settings.settings_to_test_locally();
  if (local == nullptr || flatbuffers::VectorLength(local->settings_to_test()) == 0) return;
  if (local->storage_paths() != nullptr) {
    plan.event_file = flatbuffers::GetString(local->storage_paths()->storage_file_path());
  }
  if (local->validation_settings() != nullptr) {
    plan.timeout = Timeout(local->validation_settings()->per_test_timeout_ms());
  }
}

}  // namespace

ValidationPlan ValidationPlan::From(const Settings& settings) {
  ValidationPlan plan;
  if (settings.policy() != nullptr) Read(*settings.policy(), plan);
  if (settings.compute_settings() != nullptr) Read(*settings.compute_settings(), plan);
  return plan;
}

Tolerance ValidationPlan::ToleranceFor(size_t position, const std::string& name) const {
  for (const OutputRule& rule : outputs) {
    if (rule.Matches(position, name)) return rule.tolerance;
  }
  return tolerance;
}

double ValidationPlan::BudgetAt(Precision precision) const {
  if (precision == Precision::kSingle) return 0;
  if (max_error > 0) return max_error;
  return precision == Precision::kCoarse && !tolerance.is_given() ? kDefaultBudget : 0;
}

}  // namespace gearbox
