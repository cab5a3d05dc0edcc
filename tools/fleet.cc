#include "tools/fleet.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "acceleration/policy/rules.h"
#include "schema/policy_generated.h"
#include "tools/explanation.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

constexpr size_t kLinesShown = 5;

std::string SomeLines(const std::vector<int>& lines) {
  const size_t shown = std::min(lines.size(), kLinesShown);
  return absl::StrCat(lines.size() == 1 ? "line " : "lines ",
                      absl::StrJoin(lines.data(), lines.data() + shown, ", "),
                      lines.size() > shown ? ", ..." : "");
}

}  // namespace

Fleet::Fleet(const Settings& settings) {
  const schema::Policy* policy = settings.policy();
  if (policy == nullptr) return;
  for (size_t i = 0; i < All(policy->rules()).size(); ++i) rules_.push_back(RuleName(*policy, i));
}

Fleet::Group& Fleet::Join(Groups& groups, const std::string& description, const Profile& profile,
                          Lines lines) {
  Group& group = groups[description];
  group.description = description;
  group.count += profile.count;
  if (lines == Lines::kAll || group.lines.size() <= kLinesShown)
    group.lines.push_back(profile.line);
  return group;
}

void Fleet::Add(const Profile& profile, const Decision& decision, const Decision* baseline) {
  total_ += profile.count;
  Join(orders_, DescribeOrder(decision), profile, Lines::kAll).candidates =
      CandidateNames(decision);
  for (const Exclusion& each : decision.excluded) {
    Join(exclusions_, absl::StrCat(each.candidate, ": ", each.reason), profile);
  }
  for (const std::string& rule :
       std::set(decision.matched_rules.begin(), decision.matched_rules.end())) {
    Join(matches_, rule, profile);
  }
  for (const ArmAssignment& each : decision.experiments) {
    Join(arms_, absl::StrCat(each.key, ": ", each.arm), profile);
  }
  has_baseline_ = baseline != nullptr;
  if (!has_baseline_ || RunAlike(*baseline, decision)) return;
  Group& move = Join(moves_, DescribeMove(*baseline, decision), profile, Lines::kAll);
  move.candidates = CandidateNames(decision);
  move.baseline_candidates = CandidateNames(*baseline);
}

std::vector<const Fleet::Group*> Fleet::LargestFirst(const Groups& groups) {
  std::vector<const Group*> sorted;
  for (const auto& [description, group] : groups) sorted.push_back(&group);
  std::sort(sorted.begin(), sorted.end(), [](const Group* a, const Group* b) {
    return a->count != b->count ? a->count > b->count : a->description < b->description;
  });
  return sorted;
}

std::vector<std::string> Fleet::UnmatchedRules() const {
  std::vector<std::string> unmatched;
  for (const std::string& rule : rules_) {
    if (matches_.count(rule) == 0) unmatched.push_back(rule);
  }
  return unmatched;
}

Json Fleet::ReportGroups(const Groups& groups, bool are_moves) {
  return Json::ArrayOf(LargestFirst(groups), [&](const Group* group) {
    Json json = Json::Object();
    if (are_moves) json.Set("from", Json::ArrayOf(group->baseline_candidates));
    json.Set(are_moves ? "to" : "candidates", Json::ArrayOf(group->candidates));
    json.Set("description", group->description);
    json.Set("count", group->count);
    json.Set("lines", Json::LazyArray([group](const Json::Emit& emit) {
               for (const int line : group->lines) emit(line);
             }));
    return json;
  });
}

Json Fleet::Report() const {
  Json json = Json::Object({{"total", total_},
                            {"groups", ReportGroups(orders_, /*are_moves=*/false)},
                            {"unmatched_rules", Json::ArrayOf(UnmatchedRules())}});
  if (has_baseline_) json.Set("moves", ReportGroups(moves_, /*are_moves=*/true));
  return json;
}

std::string Fleet::Section(const std::string& title, const Groups& groups) const {
  if (groups.empty()) return "";
  std::vector<std::vector<std::string>> rows;
  const int width = static_cast<int>(absl::StrCat(total_).size());
  for (const Group* group : LargestFirst(groups)) {
    const double share =
        static_cast<double>(group->count) / static_cast<double>(std::max<int64_t>(total_, 1));
    rows.push_back({absl::StrFormat("%*d %5.1f%%", width, group->count, 100 * share),
                    group->description, SomeLines(group->lines)});
  }
  return absl::StrCat(title, "\n", Table(rows));
}

std::string Fleet::Describe() const {
  std::string text =
      absl::StrCat(Section(absl::StrCat("Candidates of ", Counted(total_, "device")), orders_),
                   Section("Excluded", exclusions_), Section("Experiments", arms_),
                   Section("Rules that match", matches_));
  std::vector<std::vector<std::string>> unmatched;
  for (const std::string& rule : UnmatchedRules()) unmatched.push_back({rule});
  if (!unmatched.empty()) absl::StrAppend(&text, "Rules that never match\n", Table(unmatched));
  if (has_baseline_ && moves_.empty()) text += "No device moves from the baseline\n";
  return text + Section("Moves from the baseline", moves_);
}

}  // namespace gearbox::tools
