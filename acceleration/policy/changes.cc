#include "acceleration/policy/changes.h"

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "acceleration/policy/conditions.h"
#include "configuration/variables.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

bool AnyWhen(const Settings& settings, absl::FunctionRef<bool(const ConditionList*)> passes) {
  const schema::Policy* policy = settings.policy();
  if (policy == nullptr) return false;
  for (const schema::Rule* rule : All(policy->rules())) {
    if (passes(rule->when())) return true;
  }
  for (const schema::Experiment* experiment : All(policy->experiments())) {
    if (passes(experiment->when())) return true;
  }
  return false;
}

bool AnyVariable(const ConditionList* conditions,
                 absl::FunctionRef<bool(absl::string_view)> passes) {
  for (const schema::Condition* condition : All(conditions)) {
    if (passes(View(condition->variable()))) return true;
  }
  return false;
}

std::optional<std::string> Attribute(const DecisionInputs& inputs, absl::string_view name) {
  const auto found = inputs.attributes.find(std::string(name));
  if (found == inputs.attributes.end()) return std::nullopt;
  return found->second;
}

}  // namespace

bool TestsPowerState(const Settings& settings) {
  return AnyWhen(settings,
                 [](const ConditionList* when) { return AnyVariable(when, IsPowerVariable); });
}

bool DecidesAlike(const Settings& settings, const DecisionInputs& before,
                  const DecisionInputs& after) {
  const auto has_changed = [&](absl::string_view variable) {
    return Attribute(before, variable) != Attribute(after, variable);
  };
  // These count without a rule.
  if (has_changed(kGpuStatus) || has_changed(kCpuCores) || has_changed(kCpuLittleCores))
    return false;
  return !AnyWhen(settings, [&](const ConditionList* when) {
    return AnyVariable(when, has_changed) && Evaluate(when, before) != Evaluate(when, after);
  });
}

}  // namespace gearbox
