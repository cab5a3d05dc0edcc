#include "acceleration/policy/conditions.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "configuration/variables.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

enum class Cost : uint8_t { kNone, kSystem, kDriver };

Cost CostOf(const std::string& variable, const DecisionInputs& inputs) {
  if (IsSystemVariable(variable)) return Cost::kSystem;
  const bool may_probe = inputs.attributes.count(variable) == 0 &&
                         !absl::StartsWith(variable, kModelPrefix) &&
                         !absl::StartsWith(variable, "app.");
  return may_probe ? Cost::kDriver : Cost::kNone;
}

bool IsInRange(const schema::Condition& condition, absl::string_view value) {
  if (condition.at_least() == nullptr && condition.at_most() == nullptr) return true;
  const std::optional<Version> version = Version::AtStartOf(value);
  const std::optional<Version> low = Version::Parse(View(condition.at_least()));
  const std::optional<Version> high = Version::Parse(View(condition.at_most()));
  return version && !(low && *version < *low) && !(high && *high < *version);
}

// Drivers and people both leave blanks around a value, which are underscores by now.
absl::string_view Trimmed(absl::string_view text) {
  constexpr char kBlanks[] = "_\t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

bool Passes(const schema::Condition& condition, absl::string_view value) {
  const auto spell = [&](absl::string_view text) {
    return CanonicalValue(View(condition.variable()), WithPlainSpaces(text));
  };
  const std::string canonical = spell(value);
  const auto is_same = [&](const flatbuffers::String* other) {
    return Trimmed(spell(View(other))) == Trimmed(canonical);
  };
  const TextList* choices = condition.one_of();
  if (condition.equals() != nullptr && !is_same(condition.equals())) return false;
  if (choices != nullptr && std::none_of(choices->begin(), choices->end(), is_same)) return false;
  if (condition.matches() != nullptr) {
    const std::string pattern = spell(absl::StripAsciiWhitespace(View(condition.matches())));
    if (!MatchesGlob(pattern, canonical) && !MatchesGlob(pattern, Trimmed(canonical))) return false;
  }
  return IsInRange(condition, value);
}

bool Holds(const schema::Condition& condition, const std::string& variable,
           const DecisionInputs& inputs) {
  if (const std::optional<ModelFacts>& model = inputs.model) {
    if (variable == kModelFingerprint) return Passes(condition, model->fingerprint);
    if (variable == kModelQuantized) return Passes(condition, model->quantized ? "true" : "false");
    if (variable == kModelOps) {
      return std::any_of(model->ops.begin(), model->ops.end(),
                         [&](const std::string& op) { return Passes(condition, op); });
    }
  }
  const std::optional<std::string> value = ValueOf(variable, inputs);
  return value && Passes(condition, *value);
}

}  // namespace

Truth Evaluate(const ConditionList* conditions, const DecisionInputs& inputs) {
  Truth truth = Truth::kTrue;
  for (const Cost cost : {Cost::kNone, Cost::kSystem, Cost::kDriver}) {
    for (const schema::Condition* condition : All(conditions)) {
      const std::string variable(View(condition->variable()));
      if (CostOf(variable, inputs) != cost) continue;
      if (!IsUnderstood(*condition)) {
        truth = Truth::kUnknown;
      } else if (Holds(*condition, variable, inputs) == condition->not_()) {
        return Truth::kFalse;
      }
    }
  }
  return truth;
}

std::optional<std::string> ValueOf(const std::string& variable, const DecisionInputs& inputs) {
  const auto attribute = inputs.attributes.find(variable);
  if (attribute != inputs.attributes.end()) return attribute->second;
  return inputs.device_fact ? inputs.device_fact(variable) : std::nullopt;
}

}  // namespace gearbox
