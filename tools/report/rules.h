// The rules that keep an arm off the devices that it harms, in a policy's JSON.

#pragma once

#include <string>

#include "base/json.h"
#include "tools/report/analysis.h"

namespace gearbox::report {

Json ConditionJson(const Condition& condition);

// Lists for a policy's `rules` and its `model_rules`.
struct Rules {
  std::vector<Json> of_candidates;
  std::vector<Json> of_models;
};
Rules RulesFor(const ArmResult& arm, const ArmPlan& control);

// Those members of a policy, to paste. Empty if there are no rules.
std::string RulesText(const Rules& rules);

}  // namespace gearbox::report
