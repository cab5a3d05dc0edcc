#include "tools/report/rules.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gearbox::report {

Json ConditionJson(const Condition& condition) {
  Json json = Json::Object({{"variable", condition.variable}});
  if (condition.values.size() == 1) json.Set("equals", condition.values.front());
  if (condition.values.size() > 1) json.Set("one_of", Json::ArrayOf(condition.values));
  return json;
}

Rules RulesFor(const ArmResult& arm, const ArmPlan& control) {
  const ArmPlan& plan = arm.plan;
  Rules rules;
  for (const Exception& exception : arm.judgement.exceptions) {
    const Json base = Json::Object({{"when", Json::ArrayOf(exception.group.when, ConditionJson)}});
    if (!plan.candidates.empty()) {
      rules.of_candidates.emplace_back(base).Set("deny", Json::ArrayOf(plan.candidates));
    }
    if (plan.model == control.model) continue;
    Json& rule = rules.of_models.emplace_back(base);
    if (!control.model.empty()) rule.Set("use", control.model);
    if (!plan.model.empty()) rule.Set("deny", Json::ArrayOf(std::vector{plan.model}));
  }
  return rules;
}

std::string RulesText(const Rules& rules) {
  std::vector<std::string> members;
  for (const auto& [name, list] :
       {std::pair("rules", &rules.of_candidates), std::pair("model_rules", &rules.of_models)}) {
    const auto add_line = [](std::string* out, const Json& rule) {
      absl::StrAppend(out, "  ", rule.ToString(Json::Style::kLine));
    };
    if (list->empty()) continue;
    members.push_back(
        absl::StrCat("\"", name, "\": [\n", absl::StrJoin(*list, ",\n", add_line), "\n]"));
  }
  return absl::StrJoin(members, ",\n");
}

}  // namespace gearbox::report
