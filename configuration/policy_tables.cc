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

// `name` is that of the schema's table for T.
template <typename T>
bool IsNewer(const T* table, absl::string_view name) {
  static const encoding::TableType& type = *encoding::FindTableType(name);
  return table != nullptr &&
         encoding::HasUnknownFields(reinterpret_cast<const flatbuffers::Table&>(*table), type);
}

template <typename T>
bool AnyIsNewer(const flatbuffers::Vector<flatbuffers::Offset<T>>* tables, absl::string_view name) {
  return std::any_of(All(tables).begin(), All(tables).end(),
                     [&](const T* table) { return IsNewer(table, name); });
}

}  // namespace

bool IsUnderstood(const schema::Candidate& candidate) {
  return !IsNewer(&candidate, "Candidate") && !IsNewer(candidate.external(), "External") &&
         !AnyIsNewer(candidate.options(), "PluginOption");
}

bool IsUnderstood(const schema::Condition& condition) {
  if (IsNewer(&condition, "Condition")) return false;
  const absl::string_view variable = View(condition.variable());
  return !absl::StartsWith(variable, kModelPrefix) || variable == kModelFingerprint ||
         variable == kModelOps || variable == kModelQuantized;
}

bool IsUnderstood(const schema::Experiment& experiment) {
  for (const schema::Filter* filter : All(experiment.filters())) {
    if (IsNewer(filter, "Filter") || AnyIsNewer(filter->ranges(), "FilterRange")) return false;
  }
  return !IsNewer(&experiment, "Experiment") && !AnyIsNewer(experiment.arms(), "Arm") &&
         !IsNewer(experiment.namespace_(), "Namespace") &&
         !IsNewer(experiment.guardrail(), "Guardrail");
}

bool IsUnderstood(const schema::ModelRule& rule) { return !IsNewer(&rule, "ModelRule"); }

bool IsUnderstood(const schema::Rule& rule) {
  return rule.min_reader_version() <= kPolicyReaderVersion && !HasUnknownActions(rule);
}

bool MakesChoices(const schema::Experiment& experiment) {
  return std::any_of(All(experiment.arms()).begin(), All(experiment.arms()).end(),
                     [](const schema::Arm* arm) {
                       return All(arm->candidates()).size() > 0 || !View(arm->model()).empty();
                     });
}

bool HasUnknownActions(const schema::Rule& rule) {
  return IsNewer(&rule, "Rule") || AnyIsNewer(rule.keep_off(), "KeepOff");
}

std::string FirstUnknownRestriction(const schema::Policy& policy) {
  int i = 0;
  for (const schema::Candidate* candidate : All(policy.candidates())) {
    if (!IsUnderstood(*candidate)) return absl::StrCat("candidates[", i, "]");
    ++i;
  }
  i = 0;
  for (const schema::Rule* rule : All(policy.rules())) {
    if (HasUnknownActions(*rule) || AnyIsNewer(rule->when(), "Condition")) {
      return absl::StrCat("rules[", i, "]");
    }
    ++i;
  }
  i = 0;
  for (const schema::Experiment* experiment : All(policy.experiments())) {
    if (!IsUnderstood(*experiment) || AnyIsNewer(experiment->when(), "Condition")) {
      return absl::StrCat("experiments[", i, "]");
    }
    ++i;
  }
  i = 0;
  for (const schema::ModelRule* rule : All(policy.model_rules())) {
    if (!IsUnderstood(*rule) || AnyIsNewer(rule->when(), "Condition")) {
      return absl::StrCat("model_rules[", i, "]");
    }
    ++i;
  }
  return "";
}

}  // namespace gearbox
