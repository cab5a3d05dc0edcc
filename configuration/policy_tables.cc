#include "configuration/policy_tables.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "configuration/encoding/tables.h"
#include "configuration/limits.h"
#include "configuration/settings_type.h"
#include "configuration/variables.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

// Whether a table, or one of the policy's own tables inside it, has a field from a newer format.
// Conditions are judged one by one, so they do not count.
bool HasNewerPart(const flatbuffers::Table& table, const encoding::TableType& type) {
  if (encoding::HasUnknownFields(table, type)) return true;
  for (const reflection::Field* definition : *type.fields()) {
    const encoding::Field field(*definition);
    const encoding::TableType* inner = field.table_type();
    if (inner == nullptr || field.name() == "when" || !encoding::IsPolicyTable(*inner)) continue;
    const encoding::Values values(table, field);
    for (size_t i = 0; i < values.size(); ++i) {
      if (HasNewerPart(values.Table(i), *inner)) return true;
    }
  }
  return false;
}

// `name` is that of the schema's table for T.
template <typename T>
bool IsNewer(const T& table, absl::string_view name) {
  static const encoding::TableType& type = *encoding::FindTableType(name);
  return HasNewerPart(reinterpret_cast<const flatbuffers::Table&>(table), type);
}

bool AnyIsNewer(const ConditionList* conditions) {
  return std::any_of(All(conditions).begin(), All(conditions).end(),
                     [](const schema::Condition* each) { return IsNewer(*each, "Condition"); });
}

}  // namespace

bool IsUnderstood(const schema::Candidate& candidate) { return !IsNewer(candidate, "Candidate"); }

bool IsUnderstood(const schema::Condition& condition) {
  if (IsNewer(condition, "Condition")) return false;
  const absl::string_view variable = View(condition.variable());
  return !absl::StartsWith(variable, kModelPrefix) || variable == kModelFingerprint ||
         variable == kModelName || variable == kModelOps || variable == kModelQuantized;
}

bool IsUnderstood(const schema::Experiment& experiment) {
  return !IsNewer(experiment, "Experiment");
}

bool IsUnderstood(const schema::ModelRule& rule) { return !IsNewer(rule, "ModelRule"); }

bool IsUnderstood(const schema::Rule& rule) {
  return rule.min_reader_version() <= kPolicyReaderVersion && !HasUnknownActions(rule);
}

bool MakesChoices(const schema::Experiment& experiment) {
  return std::any_of(All(experiment.arms()).begin(), All(experiment.arms()).end(),
                     [](const schema::Arm* arm) {
                       return All(arm->candidates()).size() > 0 || !View(arm->model()).empty();
                     });
}

bool HasUnknownActions(const schema::Rule& rule) { return IsNewer(rule, "Rule"); }

std::string FirstUnknownRestriction(const schema::Policy& policy) {
  int i = 0;
  for (const schema::Candidate* candidate : All(policy.candidates())) {
    if (!IsUnderstood(*candidate)) return absl::StrCat("candidates[", i, "]");
    ++i;
  }
  i = 0;
  for (const schema::Rule* rule : All(policy.rules())) {
    if (HasUnknownActions(*rule) || AnyIsNewer(rule->when())) {
      return absl::StrCat("rules[", i, "]");
    }
    ++i;
  }
  i = 0;
  for (const schema::Experiment* experiment : All(policy.experiments())) {
    if (!IsUnderstood(*experiment) || AnyIsNewer(experiment->when())) {
      return absl::StrCat("experiments[", i, "]");
    }
    ++i;
  }
  i = 0;
  for (const schema::ModelRule* rule : All(policy.model_rules())) {
    if (!IsUnderstood(*rule) || AnyIsNewer(rule->when())) {
      return absl::StrCat("model_rules[", i, "]");
    }
    ++i;
  }
  return "";
}

}  // namespace gearbox
