#include "tools/report/scope.h"

#include <algorithm>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "configuration/variables.h"
#include "schema/policy_generated.h"

namespace gearbox::report {
namespace {

using schema::ConditionT;
using schema::ExperimentT;

// Empty if the condition does not list what it accepts.
std::set<std::string> ValuesOf(const ConditionT& condition) {
  std::set<std::string> values;
  if (condition.not_) return values;
  for (const std::string& value :
       condition.equals.empty() ? condition.one_of : std::vector{condition.equals}) {
    values.insert(
        CanonicalValue(condition.variable, absl::StripAsciiWhitespace(WithPlainSpaces(value))));
  }
  return values;
}

bool EndsBelow(const ConditionT& low, const ConditionT& high) {
  const auto end = Version::Parse(low.at_most), start = Version::Parse(high.at_least);
  return !low.not_ && !high.not_ && end && start && *end < *start;
}

bool AreExclusive(const ConditionT& a, const ConditionT& b) {
  ConditionT opposite = a;
  opposite.not_ = !a.not_;
  if (opposite == b) return true;
  // A model has many ops.
  if (a.variable != b.variable || a.variable == kModelOps) return false;
  if (EndsBelow(a, b) || EndsBelow(b, a)) return true;
  const std::set<std::string> of_a = ValuesOf(a), of_b = ValuesOf(b);
  return !of_a.empty() && !of_b.empty() &&
         std::none_of(of_a.begin(), of_a.end(),
                      [&](const auto& one) { return of_b.count(one) > 0; });
}

}  // namespace

bool HasVariants(const ExperimentT& experiment) {
  return std::any_of(experiment.arms.begin(), experiment.arms.end(),
                     [](const auto& arm) { return !arm->model.empty(); });
}

bool EnrolsAll(const ExperimentT& experiment) {
  return experiment.coverage >= 1 && experiment.namespace_ == nullptr &&
         experiment.filters.empty() && !experiment.assigned_by_app;
}

bool LimitToTestedModels(const Trial& trial, ExperimentT& experiment) {
  if (!HasVariants(experiment)) return true;
  for (const auto& condition : experiment.when) {
    if (condition->variable == kModelName && ValuesOf(*condition).size() == 1) return true;
  }
  if (trial.model_names.empty() || trial.model_names.count("") > 0) return false;
  ConditionT& condition = *experiment.when.emplace_back(std::make_unique<ConditionT>());
  condition.variable = kModelName;
  condition.one_of.assign(trial.model_names.begin(), trial.model_names.end());
  return true;
}

bool TestsModelFile(const ExperimentT& experiment) {
  return std::any_of(experiment.when.begin(), experiment.when.end(), [](const auto& condition) {
    return absl::StartsWith(condition->variable, kModelPrefix) && condition->variable != kModelName;
  });
}

bool MayBothHold(const ExperimentT& a, const ExperimentT& b) {
  for (const auto& of_a : a.when) {
    for (const auto& of_b : b.when) {
      if (AreExclusive(*of_a, *of_b)) return false;
    }
  }
  return true;
}

}  // namespace gearbox::report
