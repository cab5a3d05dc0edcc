#include "acceleration/policy/rules.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "acceleration/policy/conditions.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

bool HasKnownRestriction(const schema::Rule& rule) {
  return All(rule.deny()).size() + All(rule.keep_off()).size() > 0;
}

// A rule with an unknown action, and no known one that says whom it restricts, might restrict
// anyone.
bool MayDenyAnything(const schema::Rule& rule) {
  return HasUnknownActions(rule) && !HasKnownRestriction(rule);
}

Truth Applies(const schema::Rule& rule, const DecisionInputs& inputs) {
  if (IsUnderstood(rule)) return Evaluate(rule.when(), inputs);
  // Its conditions may mean something else, or not be the only way to match. They are heeded only
  // where the price of ignoring them would be every back end of every device.
  if (MayDenyAnything(rule) && Evaluate(rule.when(), inputs) == Truth::kFalse) {
    return Truth::kFalse;
  }
  return Truth::kUnknown;
}

void Restrict(const schema::Rule& rule, const std::string& reason, Ruling& ruling) {
  for (const flatbuffers::String* name : All(rule.deny()))
    ruling.denials.emplace(View(name), reason);
  for (const schema::KeepOff* keep_off : All(rule.keep_off())) {
    for (const flatbuffers::String* name : All(keep_off->candidates())) {
      // What is to be kept off is not known in full.
      if (HasUnknownActions(rule)) ruling.denials.emplace(View(name), reason);
      for (const flatbuffers::String* op : All(keep_off->ops())) {
        ruling.ops_kept_off[name->str()].insert(op->str());
      }
    }
  }
}

void RestrictInDoubt(const schema::Policy& policy, const schema::Rule& rule,
                     const std::string& name, Ruling& ruling) {
  ruling.warnings.push_back(absl::StrCat(
      "rule ", name, " is not wholly understood by this version, so it can only restrict"));
  const std::string reason =
      absl::StrCat("denied by rule ", name, ", which this version does not wholly understand");
  Restrict(rule, reason, ruling);
  if (!MayDenyAnything(rule)) return;
  for (const schema::Candidate* candidate : All(policy.candidates())) {
    const absl::string_view denied = View(candidate->name());
    if (denied != kCpuCandidate) ruling.denials.emplace(denied, reason);
  }
}

}  // namespace

Ruling ApplyRules(const schema::Policy& policy, const DecisionInputs& inputs) {
  Ruling ruling;
  for (size_t i = 0; i < All(policy.rules()).size(); ++i) {
    const schema::Rule& rule = *policy.rules()->Get(i);
    const Truth truth = Applies(rule, inputs);
    if (truth == Truth::kFalse) continue;
    const std::string& name = ruling.matched_rules.emplace_back(RuleName(policy, i));
    if (truth == Truth::kUnknown) {
      RestrictInDoubt(policy, rule, name, ruling);
      continue;
    }
    Restrict(rule, absl::StrCat("denied by rule ", name), ruling);
    for (const flatbuffers::String* candidate : All(rule.prefer())) {
      ruling.preferences.push_back({candidate->str(), name});
    }
  }
  return ruling;
}

std::string ChooseVariant(const schema::Policy& policy, absl::string_view of_arm,
                          const DecisionInputs& inputs) {
  if (!inputs.has_variant) return "";
  std::vector<absl::string_view> wanted = {of_arm}, denied;
  for (const schema::ModelRule* rule : All(policy.model_rules())) {
    const Truth truth = IsUnderstood(*rule) ? Evaluate(rule->when(), inputs) : Truth::kUnknown;
    if (truth == Truth::kFalse) continue;
    if (truth == Truth::kTrue) wanted.push_back(View(rule->use()));
    for (const flatbuffers::String* name : All(rule->deny())) denied.push_back(View(name));
  }
  for (const absl::string_view name : wanted) {
    if (name.empty() || std::find(denied.begin(), denied.end(), name) != denied.end()) continue;
    if (inputs.has_variant(std::string(name))) return std::string(name);
  }
  return "";
}

std::string RuleName(const schema::Policy& policy, size_t index) {
  const absl::string_view name = View(policy.rules()->Get(index)->name());
  return name.empty() ? absl::StrCat("rules[", index, "]") : std::string(name);
}

}  // namespace gearbox
