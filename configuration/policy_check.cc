#include "configuration/policy_check.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "base/status_macros.h"
#include "configuration/encoding/spelling.h"
#include "configuration/experiment_check.h"
#include "configuration/expiry.h"
#include "configuration/external_options.h"
#include "configuration/limits.h"
#include "configuration/policy_tables.h"
#include "configuration/settings_type.h"
#include "configuration/variables.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

using encoding::Quoted;
using Names = std::vector<absl::string_view>;

// The default of a tolerance.
constexpr double kNotGiven = -1;

bool Has(const Names& names, absl::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// Errors here begin with a field's name, so that each level can put its own in front.
absl::Status Within(absl::string_view list, size_t index, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(list, "[", index, "].", status.message())};
}

absl::Status CheckVersions(const schema::Policy& policy) {
  if (policy.policy_version() < 1) {
    return Invalid("policy_version: is missing or not positive; write \"policy_version\": ",
                   kPolicyReaderVersion);
  }
  const bool is_stated = policy.min_reader_version() > 0;
  const int needed = is_stated ? policy.min_reader_version() : policy.policy_version();
  if (needed <= kPolicyReaderVersion) return absl::OkStatus();
  return Unsupported(is_stated ? "min_reader_version" : "policy_version",
                     ": this policy is too new: it needs a reader of version ", needed,
                     ", and this is version ", kPolicyReaderVersion, "; use a newer Gearbox",
                     is_stated ? "" : ", or state a lower min_reader_version");
}

absl::Status CheckBackEnd(const schema::Candidate& candidate) {
  const bool has_plugin = !View(candidate.plugin()).empty();
  const schema::External* external = candidate.external();
  const tflite::TFLiteSettings* settings = candidate.tflite_settings();
  if (View(candidate.name()) == kCpuCandidate &&
      (has_plugin || external != nullptr ||
       (settings != nullptr && (settings->delegate() != tflite::Delegate_NONE ||
                                settings->stable_delegate_loader_settings() != nullptr)))) {
    return Invalid("name: \"cpu\" is built in and takes no delegate; choose another name");
  }
  if (external == nullptr) return absl::OkStatus();
  if (has_plugin) return Invalid("plugin: cannot be given with external; remove one");
  if (View(external->path()).empty()) {
    return Invalid("external.path: is missing; name the delegate's library");
  }
  return At("external.options", ParseExternalOptions(View(external->options())).status());
}

absl::Status CheckOptions(const schema::Candidate& candidate) {
  if (All(candidate.options()).size() > kMaxExternalOptions) {
    return OverLimit("options: more than the limit of ", kMaxExternalOptions);
  }
  Names keys;
  for (const schema::PluginOption* option : All(candidate.options())) {
    const absl::string_view key = View(option->key());
    const char* fault = nullptr;
    if (key.empty()) fault = " is empty";
    if (Has(keys, key)) fault = " is given twice; remove one";
    if (candidate.external() != nullptr) fault = " would not be passed on; use external.options";
    if (fault != nullptr) return Invalid("options[", keys.size(), "].key: ", Quoted(key), fault);
    keys.push_back(key);
  }
  return absl::OkStatus();
}

absl::Status CheckCandidate(const schema::Candidate& candidate, const Names& earlier) {
  const absl::string_view name = View(candidate.name());
  if (name.empty()) return Invalid("name: is missing; rules and reports refer to it");
  if (name.size() > kMaxPolicyWordBytes) {
    return OverLimit("name: longer than the limit of ", kMaxPolicyWordBytes, " bytes");
  }
  if (Has(earlier, name)) {
    return Invalid("name: ", Quoted(name), " is given twice; give each candidate its own");
  }
  if (!IsUnderstood(candidate)) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(CheckBackEnd(candidate));
  return CheckOptions(candidate);
}

// Gives their names, the built-in one included.
absl::StatusOr<Names> CheckCandidates(const schema::Policy& policy) {
  const auto& candidates = All(policy.candidates());
  if (candidates.size() == 0) return Invalid("candidates: there are none; list at least one");
  if (candidates.size() > kMaxCandidates) {
    return OverLimit("candidates: more than the limit of ", kMaxCandidates);
  }
  Names names;
  for (const schema::Candidate* candidate : candidates) {
    GEARBOX_RETURN_IF_ERROR(Within("candidates", names.size(), CheckCandidate(*candidate, names)));
    names.push_back(View(candidate->name()));
  }
  if (!Has(names, kCpuCandidate)) names.emplace_back(kCpuCandidate);
  return names;
}

absl::Status CheckReferences(absl::string_view field, const TextList* list, const Names& names) {
  for (size_t i = 0; i < All(list).size(); ++i) {
    const absl::string_view name = View(list->Get(i));
    if (Has(names, name)) continue;
    return Invalid(field, "[", i, "]: no candidate is named ", Quoted(name), "; ",
                   encoding::Suggest(name, names));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Version>> ReadBound(absl::string_view field,
                                                 const flatbuffers::String* text) {
  if (text == nullptr) return std::nullopt;
  if (std::optional<Version> bound = Version::Parse(View(text))) return bound;
  return Invalid(field, ": ", Quoted(View(text)),
                 " is not a number or a dotted version, such as \"28\" or \"3.1\"");
}

absl::Status CheckCondition(const schema::Condition& condition) {
  if (View(condition.variable()).empty()) {
    return Invalid("variable: is missing; name what to test, such as \"", kGpuModel, "\"");
  }
  // Protobuf cannot tell this from no test at all, which always passes.
  if (condition.one_of() != nullptr && condition.one_of()->size() == 0) {
    return Invalid("one_of: is empty, so nothing would match; list values, or remove the rule");
  }
  if (View(condition.matches()).size() > kMaxPolicyWordBytes) {
    return OverLimit("matches: longer than the limit of ", kMaxPolicyWordBytes, " bytes");
  }
  GEARBOX_ASSIGN_OR_RETURN(const auto low, ReadBound("at_least", condition.at_least()));
  GEARBOX_ASSIGN_OR_RETURN(const auto high, ReadBound("at_most", condition.at_most()));
  if (low && high && *high < *low) {
    return Invalid("at_least: ", Quoted(View(condition.at_least())), " is above at_most, ",
                   Quoted(View(condition.at_most())), ", so nothing would match; swap them");
  }
  return absl::OkStatus();
}

absl::Status CheckConditions(const ConditionList* conditions) {
  for (size_t i = 0; i < All(conditions).size(); ++i) {
    if (!IsUnderstood(*conditions->Get(i))) continue;
    GEARBOX_RETURN_IF_ERROR(Within("when", i, CheckCondition(*conditions->Get(i))));
  }
  return absl::OkStatus();
}

absl::Status CheckKeepOff(const schema::KeepOff& keep_off, const Names& names) {
  if (All(keep_off.candidates()).size() == 0) {
    return Invalid("candidates: there are none; name those to keep the ops off");
  }
  if (All(keep_off.ops()).size() == 0) {
    return Invalid("ops: there are none; name some, such as \"CONV_2D\"");
  }
  return CheckReferences("candidates", keep_off.candidates(), names);
}

absl::Status CheckRule(const schema::Rule& rule, const Names& names) {
  // A misspelt name would leave allowed what was meant to be denied.
  GEARBOX_RETURN_IF_ERROR(CheckReferences("deny", rule.deny(), names));
  if (!IsUnderstood(rule)) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(CheckConditions(rule.when()));
  GEARBOX_RETURN_IF_ERROR(CheckReferences("prefer", rule.prefer(), names));
  for (size_t i = 0; i < All(rule.keep_off()).size(); ++i) {
    GEARBOX_RETURN_IF_ERROR(Within("keep_off", i, CheckKeepOff(*rule.keep_off()->Get(i), names)));
  }
  return absl::OkStatus();
}

absl::Status CheckRules(const schema::Policy& policy, const Names& names) {
  const auto& rules = All(policy.rules());
  if (rules.size() > kMaxRules) {
    return OverLimit("rules: more than the limit of ", kMaxRules, "; join them with one_of");
  }
  for (size_t i = 0; i < rules.size(); ++i) {
    GEARBOX_RETURN_IF_ERROR(Within("rules", i, CheckRule(*rules.Get(i), names)));
  }
  return absl::OkStatus();
}

absl::Status CheckModelRules(const schema::Policy& policy) {
  const auto& rules = All(policy.model_rules());
  if (rules.size() > kMaxRules) return OverLimit("model_rules: more than the limit of ", kMaxRules);
  for (size_t i = 0; i < rules.size(); ++i) {
    GEARBOX_RETURN_IF_ERROR(Within("model_rules", i, CheckConditions(rules[i]->when())));
  }
  return absl::OkStatus();
}

absl::Status CheckInPolicy(const schema::Experiment& experiment, const Names& names) {
  GEARBOX_RETURN_IF_ERROR(CheckExperiment(experiment));
  for (size_t i = 0; i < experiment.arms()->size(); ++i) {
    const TextList* candidates = experiment.arms()->Get(i)->candidates();
    GEARBOX_RETURN_IF_ERROR(Within("arms", i, CheckReferences("candidates", candidates, names)));
  }
  return CheckConditions(experiment.when());
}

absl::Status CheckExperiments(const schema::Policy& policy, const Names& names) {
  if (All(policy.experiments()).size() > kMaxExperiments) {
    return OverLimit("experiments: more than the limit of ", kMaxExperiments);
  }
  Names keys;
  for (const schema::Experiment* experiment : All(policy.experiments())) {
    const absl::string_view key = View(experiment->key());
    absl::Status status;
    if (IsUnderstood(*experiment)) status = CheckInPolicy(*experiment, names);
    if (Has(keys, key)) status = Invalid("key: ", Quoted(key), " is given twice; change one");
    GEARBOX_RETURN_IF_ERROR(Within("experiments", keys.size(), status));
    keys.push_back(key);
  }
  return absl::OkStatus();
}

absl::Status CheckAmount(absl::string_view field, double value) {
  if (std::isfinite(value) && value >= 0) return absl::OkStatus();
  return Invalid(field, ": must be a finite number, and not negative");
}

template <typename Table>
absl::Status CheckTolerances(const std::string& place, const Table& table) {
  for (const auto& [name, bound] : {std::pair(".relative_tolerance", table.relative_tolerance()),
                                    std::pair(".absolute_tolerance", table.absolute_tolerance())}) {
    if (bound != kNotGiven) GEARBOX_RETURN_IF_ERROR(CheckAmount(place + name, bound));
  }
  return absl::OkStatus();
}

absl::Status CheckValidation(const schema::Validation& validation) {
  constexpr int kMaxSeededInputs = 1000;
  GEARBOX_RETURN_IF_ERROR(CheckAmount("validation.timeout_ms", validation.timeout_ms()));
  GEARBOX_RETURN_IF_ERROR(CheckAmount("validation.max_error", validation.max_error()));
  if (validation.seeded_inputs() < kNotGiven || validation.seeded_inputs() > kMaxSeededInputs) {
    return Invalid("validation.seeded_inputs: must be from 0 to ", kMaxSeededInputs);
  }
  int index = 0;
  for (const schema::OutputTolerance* output : All(validation.outputs())) {
    const std::string place = absl::StrCat("validation.outputs[", index++, "]");
    if (View(output->name()).empty() == (output->position() < 0)) {
      return Invalid(place, ": give either a name or a position");
    }
    GEARBOX_RETURN_IF_ERROR(CheckTolerances(place, *output));
  }
  return CheckTolerances("validation", validation);
}

absl::Status CheckNumbers(const schema::Policy& policy) {
  if (policy.validation() != nullptr)
    GEARBOX_RETURN_IF_ERROR(CheckValidation(*policy.validation()));
  if (const schema::Timing* timing = policy.timing()) {
    GEARBOX_RETURN_IF_ERROR(
        CheckAmount("timing.expected_runs", static_cast<double>(timing->expected_runs())));
    GEARBOX_RETURN_IF_ERROR(CheckAmount("timing.budget_ms", timing->budget_ms()));
  }
  if (const schema::Guard* guard = policy.guard()) {
    GEARBOX_RETURN_IF_ERROR(CheckAmount("guard.run_timeout_ms", guard->run_timeout_ms()));
    GEARBOX_RETURN_IF_ERROR(CheckAmount("guard.replay_share", guard->replay_share()));
    if (guard->replay_share() > 1) {
      return Invalid("guard.replay_share: must be from 0 to 1; one run in a hundred is 0.01");
    }
  }
  return CheckAmount("memory_days", policy.memory_days());
}

absl::Status CheckUpdateFields(const schema::Policy& policy) {
  if (policy.revision() < 0) return Invalid("revision: must not be negative");
  if (View(policy.name()).size() > kMaxPolicyWordBytes) {
    return OverLimit("name: longer than the limit of ", kMaxPolicyWordBytes, " bytes");
  }
  const double share = policy.rollout() != nullptr ? policy.rollout()->share() : 1;
  if (!(share >= 0 && share <= 1)) {
    return Invalid("rollout.share: must be from 0 to 1; one device in ten is 0.1");
  }
  return ExpiryOf(policy).status();
}

}  // namespace

absl::Status CheckPolicy(const schema::Policy& policy) {
  GEARBOX_RETURN_IF_ERROR(CheckVersions(policy));
  GEARBOX_ASSIGN_OR_RETURN(const Names names, CheckCandidates(policy));
  GEARBOX_RETURN_IF_ERROR(CheckRules(policy, names));
  GEARBOX_RETURN_IF_ERROR(CheckModelRules(policy));
  GEARBOX_RETURN_IF_ERROR(CheckExperiments(policy, names));
  GEARBOX_RETURN_IF_ERROR(CheckUpdateFields(policy));
  return CheckNumbers(policy);
}

}  // namespace gearbox
