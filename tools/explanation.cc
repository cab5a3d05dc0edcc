#include "tools/explanation.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "acceleration/record_json.h"
#include "schema/configuration_generated.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string Section(absl::string_view title, const Rows& rows) {
  return rows.empty() ? "" : absl::StrCat(title, "\n", Table(rows));
}

Json Details(const Candidate& candidate) {
  return Json::Object(
      {{"candidate", candidate.name},
       {"delegate", candidate.kind},
       {"reason", candidate.reason},
       {"ops_kept_off", Json::ArrayOf(candidate.excluded_ops)},
       {"leftovers", candidate.for_leftovers ? candidate.for_leftovers->name : "cpu"}});
}

std::string Remarks(const Candidate& candidate) {
  std::string text = candidate.reason;
  if (!candidate.excluded_ops.empty()) {
    absl::StrAppend(&text, "; without ", absl::StrJoin(candidate.excluded_ops, ", "));
  }
  if (candidate.for_leftovers) {
    absl::StrAppend(&text, "; ", candidate.for_leftovers->name, " takes what it leaves");
  }
  if (!candidate.plugin.ok()) absl::StrAppend(&text, "; ", candidate.plugin.status().message());
  return text;
}

bool HaveSameSettings(const Candidate& a, const Candidate& b) {
  if (a.settings.flatbuffer() == b.settings.flatbuffer()) return true;
  tflite::TFLiteSettingsT first;
  tflite::TFLiteSettingsT second;
  a.settings.tflite_settings().UnPackTo(&first);
  b.settings.tflite_settings().UnPackTo(&second);
  return first == second;
}

bool AreAlike(const Candidate& a, const Candidate& b) {
  const bool same_leftovers = a.for_leftovers && b.for_leftovers
                                  ? AreAlike(*a.for_leftovers, *b.for_leftovers)
                                  : a.for_leftovers == b.for_leftovers;
  return a.name == b.name && a.plugin == b.plugin && a.options == b.options &&
         a.excluded_ops == b.excluded_ops && same_leftovers && HaveSameSettings(a, b);
}

}  // namespace

Json FactsReport(const DeviceFacts& facts) {
  Json report = Json::Object();
  for (const auto& [variable, value] : facts) report.Set(variable, value);
  return report;
}

std::string FactsTable(const DeviceFacts& facts) {
  Rows rows;
  for (const auto& [variable, value] : facts) rows.push_back({variable, value});
  return Table(rows);
}

Json DecisionReport(const Decision& decision, const DeviceFacts& facts) {
  Json report = Json::Object();
  report.Set("device", FactsReport(facts));
  report.Set("candidates", Json::ArrayOf(CandidateNames(decision)));
  report.Set("excluded", Json::ArrayOf(decision.excluded, ExclusionJson));
  report.Set("experiments", Json::ArrayOf(decision.experiments, ArmJson));
  report.Set("model_variant", decision.model_variant);
  report.Set("matched_rules", Json::ArrayOf(decision.matched_rules));
  report.Set("details", Json::ArrayOf(decision.candidates, Details));
  report.Set("warnings", Json::ArrayOf(decision.warnings));
  return report;
}

std::string DescribeDecision(const Decision& decision) {
  Rows candidates;
  for (const Candidate& candidate : decision.candidates) {
    candidates.push_back(
        {absl::StrCat(candidates.size() + 1, "."), candidate.name, Remarks(candidate)});
  }
  if (candidates.empty()) candidates.push_back({"none, so the model would not open"});
  Rows excluded;
  for (const Exclusion& each : decision.excluded) excluded.push_back({each.candidate, each.reason});
  Rows rules;
  for (const std::string& rule : decision.matched_rules) rules.push_back({rule});
  Rows arms;
  for (const ArmAssignment& each : decision.experiments) {
    arms.push_back(
        {each.key, absl::StrCat(each.arm, each.forced ? " (forced)" : "",
                                each.left_because.empty() ? "" : ", left: ", each.left_because)});
  }
  Rows variant;
  if (!decision.model_variant.empty()) variant.push_back({decision.model_variant});
  return absl::StrCat(Section("The model's variant, if the app lists it", variant),
                      Section("Candidates, in order", candidates), Section("Excluded", excluded),
                      Section("Rules that match", rules), Section("Experiments", arms));
}

std::string DescribeOrder(const Decision& decision) {
  if (decision.candidates.empty()) return "no candidate";
  std::string order =
      absl::StrJoin(decision.candidates, ", ", [](std::string* out, const Candidate& each) {
        out->append(each.name);
        if (each.excluded_ops.empty()) return;
        absl::StrAppend(out, " (without ", absl::StrJoin(each.excluded_ops, " "), ")");
      });
  if (decision.model_variant.empty()) return order;
  return absl::StrCat(order, ", on the variant ", decision.model_variant);
}

std::string DescribeMove(const Decision& from, const Decision& to) {
  const std::string before = DescribeOrder(from);
  const std::string after = DescribeOrder(to);
  return absl::StrCat(before, " -> ", before == after ? "the same, set up differently" : after);
}

std::vector<std::string> CandidateNames(const Decision& decision) {
  std::vector<std::string> names;
  names.reserve(decision.candidates.size());
  for (const Candidate& candidate : decision.candidates) names.push_back(candidate.name);
  return names;
}

bool RunAlike(const Decision& a, const Decision& b) {
  return a.model_variant == b.model_variant &&
         std::equal(a.candidates.begin(), a.candidates.end(), b.candidates.begin(),
                    b.candidates.end(), AreAlike);
}

}  // namespace gearbox::tools
