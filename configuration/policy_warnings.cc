#include "configuration/policy_warnings.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "configuration/encoding/spelling.h"
#include "configuration/policy_tables.h"
#include "configuration/variables.h"
#include "schema/enums_generated.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

using encoding::Quoted;
using Names = std::vector<absl::string_view>;

// Looking for the nearest name is slow, and more than this are not read.
constexpr size_t kMaxWarnings = 100;

bool Has(const Names& names, absl::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool Has(const TextList* list, absl::string_view name) {
  return std::any_of(All(list).begin(), All(list).end(),
                     [&](const flatbuffers::String* other) { return View(other) == name; });
}

std::string Element(absl::string_view owner, absl::string_view list, size_t index) {
  return absl::StrCat(owner, owner.empty() ? "" : ".", list, "[", index, "]");
}

// Empty if none is near.
std::string DidYouMean(absl::string_view written, const Names& names) {
  const Names nearest = encoding::NearestNames(written, names);
  if (nearest.empty()) return "";
  return absl::StrCat("; did you mean \"", absl::StrJoin(nearest, "\" or \""), "\"?");
}

Names BuiltinOps() {
  Names names;
  for (const char* const* name = tflite::EnumNamesBuiltinOperator(); *name != nullptr; ++name) {
    names.emplace_back(*name);
  }
  return names;
}

bool ExcludeEachOther(const schema::Filter& a, const schema::Filter& b) {
  if (View(a.seed()) != View(b.seed()) || a.hash_version() != b.hash_version() ||
      View(a.attribute()) != View(b.attribute())) {
    return false;
  }
  for (const schema::FilterRange* x : All(a.ranges())) {
    for (const schema::FilterRange* y : All(b.ranges())) {
      if (x->start() < y->end() && y->start() < x->end()) return false;
    }
  }
  return true;
}

// Conditions, or the app, may keep two experiments apart in ways that cannot be seen here.
bool MayShareUnits(const schema::Experiment& a, const schema::Experiment& b) {
  if (!MakesChoices(a) || !MakesChoices(b) || a.assigned_by_app() || b.assigned_by_app() ||
      (All(a.when()).size() > 0 && All(b.when()).size() > 0)) {
    return false;
  }
  for (const schema::Filter* of_a : All(a.filters())) {
    for (const schema::Filter* of_b : All(b.filters())) {
      if (ExcludeEachOther(*of_a, *of_b)) return false;
    }
  }
  const schema::Namespace *x = a.namespace_(), *y = b.namespace_();
  return x == nullptr || y == nullptr || View(x->name()) != View(y->name()) ||
         (x->start() < y->end() && y->start() < x->end());
}

class WarningCollector {
 public:
  WarningCollector(const schema::Policy& policy, const PluginRegistry& registry) : policy_(policy) {
    for (const auto& [plugin, driver] : registry.Drivers()) {
      if (!driver.facts_prefix.empty()) free_prefixes_.push_back(driver.facts_prefix);
    }
  }

  std::vector<std::string> Run() && {
    CheckChoices();
    if (policy_.rollout() != nullptr) CheckRollout(*policy_.rollout());
    for (size_t i = 0; i < All(policy_.rules()).size() && HasRoom(); ++i) {
      CheckRule(*policy_.rules()->Get(i), Element("", "rules", i));
    }
    for (size_t i = 0; i < All(policy_.experiments()).size(); ++i) {
      CheckConditions(policy_.experiments()->Get(i)->when(), Element("", "experiments", i));
      CheckOverlap(i);
    }
    for (size_t i = 0; i < All(policy_.model_rules()).size() && HasRoom(); ++i) {
      CheckModelRule(*policy_.model_rules()->Get(i), Element("", "model_rules", i));
    }
    if (!HasRoom()) warnings_.emplace_back("the root: there may be more; mend these first");
    return std::move(warnings_);
  }

 private:
  bool HasRoom() const { return warnings_.size() < kMaxWarnings; }

  template <typename... Pieces>
  void Warn(absl::string_view place, const Pieces&... reason) {
    if (HasRoom()) warnings_.push_back(absl::StrCat(place, ": ", reason...));
  }

  void CheckChoices() {
    if (*schema::EnumNameSelection(policy_.selection()) == '\0') {
      Warn("selection", "is unknown to this version, which takes it as FIRST_WORKING");
    }
    if (*schema::EnumNameStartup(policy_.startup()) == '\0') {
      Warn("startup", "is unknown to this version, which takes it as WAIT");
    }
    for (size_t i = 0; i < All(policy_.candidates()).size(); ++i) {
      if (IsUnderstood(*policy_.candidates()->Get(i))) continue;
      Warn(Element("", "candidates", i), "has fields that this version lacks, so it is excluded");
    }
  }

  void CheckOverlap(size_t index) {
    const schema::Experiment& experiment = *policy_.experiments()->Get(index);
    for (size_t i = 0; i < index; ++i) {
      if (!MayShareUnits(*policy_.experiments()->Get(i), experiment)) continue;
      return Warn(Element("", "experiments", index), "has no effect on units that are also in ",
                  Element("", "experiments", i), "; give them separate ranges of one namespace");
    }
  }

  void CheckRule(const schema::Rule& rule, const std::string& place) {
    const absl::string_view name = View(rule.name());
    if (!name.empty() && !rule_names_.insert(name).second) {
      Warn(place + ".name", Quoted(name), " is given twice, so reports cannot tell them apart");
    }
    if (!IsUnderstood(rule)) {
      Warn(place, "is for a newer version, so here it can only restrict, and may do so everywhere");
      return;
    }
    if (All(rule.deny()).size() + All(rule.prefer()).size() + All(rule.keep_off()).size() == 0) {
      Warn(place, "has no effect: give it deny, prefer or keep_off");
    }
    if (All(rule.when()).size() == 0) {
      Warn(place + ".when", "has no conditions, so the rule applies on every device");
    }
    CheckConditions(rule.when(), place);
    CheckActions(rule, place);
  }

  void CheckModelRule(const schema::ModelRule& rule, const std::string& place) {
    if (!IsUnderstood(rule)) {
      Warn(place, "is for a newer version, so here it can only deny, and does so everywhere");
    } else if (View(rule.use()).empty() && All(rule.deny()).size() == 0) {
      Warn(place, "has no effect: give it use or deny");
    }
    CheckConditions(rule.when(), place);
  }

  void CheckActions(const schema::Rule& rule, const std::string& place) {
    std::set<absl::string_view> denied;
    for (const flatbuffers::String* name : All(rule.deny())) denied.insert(View(name));
    if (!policy_.strict() && denied.count(kCpuCandidate) > 0) {
      Warn(place + ".deny", "\"cpu\" stays unless the policy has \"strict\": true");
    }
    for (size_t i = 0; i < All(rule.prefer()).size() && HasRoom(); ++i) {
      const absl::string_view name = View(rule.prefer()->Get(i));
      if (denied.count(name) == 0) continue;
      Warn(Element(place, "prefer", i), "has no effect: the rule also denies ", Quoted(name));
    }
    for (size_t i = 0; i < All(rule.keep_off()).size(); ++i) {
      const schema::KeepOff& keep_off = *rule.keep_off()->Get(i);
      const std::string owner = Element(place, "keep_off", i);
      if (Has(keep_off.candidates(), kCpuCandidate)) {
        Warn(owner + ".candidates", "has no effect on \"cpu\", which runs what others leave");
      }
      for (size_t j = 0; j < All(keep_off.ops()).size(); ++j) {
        CheckOp(View(keep_off.ops()->Get(j)), Element(owner, "ops", j));
      }
    }
  }

  void CheckOp(absl::string_view op, const std::string& place) {
    if (!HasRoom() || Has(ops_, op)) return;
    Warn(place, Quoted(op), " is not a builtin op, so it can only name a custom one",
         DidYouMean(op, ops_));
  }

  void CheckConditions(const ConditionList* conditions, const std::string& owner) {
    for (size_t i = 0; i < All(conditions).size() && HasRoom(); ++i) {
      const schema::Condition& condition = *conditions->Get(i);
      const std::string place = Element(owner, "when", i);
      CheckVariable(View(condition.variable()), place + ".variable");
      if (IsUnderstood(condition)) {
        CheckTests(condition, place);
      } else {
        Warn(place, "is not understood by this version: it is taken to hold for deny and ",
             "keep_off, and to fail for anything else");
      }
    }
  }

  void CheckVariable(absl::string_view variable, const std::string& place) {
    const auto is_free = [&](const std::string& start) {
      return absl::StartsWith(variable, start);
    };
    if (Has(variables_, variable) ||
        std::any_of(free_prefixes_.begin(), free_prefixes_.end(), is_free)) {
      return;
    }
    const std::string offer = DidYouMean(variable, variables_);
    Warn(place, Quoted(variable), " is not a variable that Gearbox gathers, so the app or the ",
         "database must give it", offer.empty() ? "; begin an app's own with \"app.\"" : offer);
  }

  void CheckTests(const schema::Condition& condition, const std::string& place) {
    if (!condition.not_() && condition.equals() == nullptr && condition.one_of() == nullptr &&
        condition.matches() == nullptr && condition.at_least() == nullptr &&
        condition.at_most() == nullptr) {
      Warn(place, "has no test, so it holds wherever the variable exists; add equals, one_of, ",
           "matches, at_least or at_most");
    }
    const absl::string_view pattern = View(condition.matches());
    if (pattern.find_first_of("^$|[\\") != absl::string_view::npos ||
        absl::EndsWith(pattern, ".*")) {
      Warn(place + ".matches", "is not a regular expression: only * and ? are special");
    }
    const absl::string_view variable = View(condition.variable());
    if (condition.equals() != nullptr)
      CheckValue(variable, View(condition.equals()), place + ".equals");
    for (size_t i = 0; i < All(condition.one_of()).size(); ++i) {
      CheckValue(variable, View(condition.one_of()->Get(i)), Element(place, "one_of", i));
    }
  }

  void CheckRollout(const schema::Rollout& rollout) {
    if (policy_.revision() == 0) {
      Warn("rollout", "needs a revision, or any earlier download can undo it");
    }
    if (!flatbuffers::IsFieldPresent(&rollout, schema::Rollout::VT_SHARE)) {
      Warn("rollout", "has no share, so every device takes the policy");
    }
  }

  void CheckValue(absl::string_view variable, absl::string_view value, const std::string& place) {
    const auto expect = [&](const Names& values) {
      const auto is_it = [&](absl::string_view other) {
        return absl::EqualsIgnoreCase(value, other);
      };
      if (std::any_of(values.begin(), values.end(), is_it)) return;
      Warn(place, Quoted(value), " never matches; ", encoding::Suggest(value, values));
    };
    if (value.find_first_of("*?") != absl::string_view::npos) {
      Warn(place, "compares * and ? as they are; for a pattern, use matches");
    } else if (variable == kGpuStatus) {
      expect({"SUPPORTED", "UNSUPPORTED", "UNKNOWN"});
    } else if (variable == kModelQuantized) {
      expect({"true", "false"});
    } else if (variable == kModelOps && !Has(ops_, absl::AsciiStrToUpper(value))) {
      CheckOp(value, place);
    }
  }

  const schema::Policy& policy_;
  const Names ops_ = BuiltinOps();
  const Names variables_ = KnownVariables();
  std::vector<std::string> free_prefixes_ = {"app.", "tflite.nnapi_feature_level."};
  std::set<absl::string_view> rule_names_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::vector<std::string> PolicyWarnings(const schema::Policy& policy,
                                        const PluginRegistry& registry) {
  return WarningCollector(policy, registry).Run();
}

}  // namespace gearbox
