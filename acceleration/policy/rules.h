// What a policy's rules add up to in one inputs.

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "acceleration/policy/decision_inputs.h"
#include "configuration/policy_tables.h"

namespace gearbox {

struct Preference {
  std::string candidate;
  std::string rule;
};

// The maps are by candidate.
struct Ruling {
  std::vector<std::string> matched_rules;
  std::map<std::string, std::string> denials;  // The first reason.
  std::vector<Preference> preferences;         // An earlier rule's come first.
  std::map<std::string, std::set<std::string>> ops_kept_off;
  std::vector<std::string> warnings;
};

// The policy has passed CheckPolicy. A rule that is not wholly understood restricts wherever it
// might apply, and prefers nothing.
Ruling ApplyRules(const schema::Policy& policy, const DecisionInputs& inputs);

// The variant of the model to run, or "" for none. `of_arm` comes first, unless it is empty.
std::string ChooseVariant(const schema::Policy& policy, absl::string_view of_arm,
                          const DecisionInputs& inputs);

// Its name, or as in "rules[2]".
std::string RuleName(const schema::Policy& policy, size_t index);

}  // namespace gearbox
