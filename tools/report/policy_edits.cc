#include "tools/report/policy_edits.h"

#include <algorithm>
#include <memory>

#include "absl/strings/str_cat.h"
#include "acceleration/policy/back_ends.h"
#include "configuration/policy_tables.h"
#include "schema/policy_generated.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

using Names = std::vector<std::string>;
using schema::PolicyT;

bool Has(const Names& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

template <typename Item, typename Test>
void EraseIf(std::vector<Item>& items, Test test) {
  items.erase(std::remove_if(items.begin(), items.end(), test), items.end());
}

Names Without(Names names, const Names& others) {
  EraseIf(names, [&](const std::string& name) { return Has(others, name); });
  return names;
}

Names Listed(const PolicyT& policy) {
  Names names;
  for (const auto& candidate : policy.candidates) names.push_back(candidate->name);
  return names;
}

// With the CPU kernels where a device would have them.
Names InFull(const PolicyT& policy, Names order) {
  if (!policy.strict && !Has(order, kCpuCandidate)) order.emplace_back(kCpuCandidate);
  return order;
}

Names Before(Names order, const std::string& name) {
  order.erase(std::find(order.begin(), order.end(), name), order.end());
  return order;
}

// If the CPU kernels are the order's last resort, they stay that.
Names WithFallbacks(Names order, const Names& fallbacks) {
  const Names more = Without(fallbacks, order);
  const bool ends_in_cpu = order.size() > 1 && order.back() == kCpuCandidate;
  order.insert(order.end() - ends_in_cpu, more.begin(), more.end());
  return order;
}

bool StartsWith(const PolicyT& policy, const Names& order) {
  const Names full = InFull(policy, Listed(policy));
  return order.size() <= full.size() && std::equal(order.begin(), order.end(), full.begin());
}

// Of the rivals outside `order`, those that nothing else needs. A rule may prefer one, another
// experiment may name one, and an XNNPACK candidate's settings apply to what the others leave.
Names Unneeded(const PolicyT& policy, const Names& order, const Names& rivals) {
  Names unneeded = Without(Listed(policy), order);
  EraseIf(unneeded, [&](const std::string& name) { return !Has(rivals, name); });
  for (const auto& rule : policy.rules) unneeded = Without(unneeded, rule->prefer);
  for (const auto& experiment : policy.experiments) {
    for (const auto& arm : experiment->arms) unneeded = Without(unneeded, arm->candidates);
  }
  Names xnnpack;
  for (const Candidate& candidate : NamedCandidates(Settings::Pack(policy))) {
    if (IsXnnpack(candidate)) xnnpack.push_back(candidate.name);
  }
  if (!xnnpack.empty() && Without(xnnpack, order) == xnnpack) {
    unneeded = Without(unneeded, {xnnpack.front()});
  }
  return Without(unneeded, {kCpuCandidate});
}

void RemoveCandidates(PolicyT& policy, const Names& names) {
  EraseIf(policy.candidates, [&](const auto& one) { return Has(names, one->name); });
  const auto is_idle = [](const schema::RuleT& rule) {
    return rule.deny.empty() && rule.prefer.empty() && rule.keep_off.empty();
  };
  for (auto& rule : policy.rules) {
    if (is_idle(*rule)) continue;
    rule->deny = Without(rule->deny, names);
    for (auto& keep_off : rule->keep_off)
      keep_off->candidates = Without(keep_off->candidates, names);
    EraseIf(rule->keep_off, [](const auto& keep_off) { return keep_off->candidates.empty(); });
    if (is_idle(*rule)) rule.reset();
  }
  EraseIf(policy.rules, [](const auto& rule) { return rule == nullptr; });
}

// Candidates outside the order come after the CPU kernels, where only a rule or an arm reaches
// them.
void Reorder(PolicyT& policy, Names order) {
  auto& candidates = policy.candidates;
  const bool has_others = !Without(Listed(policy), order).empty();
  const bool is_cpu_implied =
      !policy.strict && order.size() > 1 && order.back() == kCpuCandidate && !has_others;
  if (Has(order, kCpuCandidate) && !Has(Listed(policy), kCpuCandidate) && !is_cpu_implied) {
    candidates.emplace_back(std::make_unique<schema::CandidateT>())->name = kCpuCandidate;
  }
  const auto place = [&](const auto& one) {
    return std::find(order.begin(), order.end(), one->name);
  };
  std::stable_sort(candidates.begin(), candidates.end(),
                   [&](const auto& a, const auto& b) { return place(a) < place(b); });
}

// A rule or a model rule for the experiment's devices, or for a group of them.
template <typename Rule>
std::unique_ptr<Rule> NewRule(const schema::ExperimentT& experiment, const Arms& arms,
                              const Group* group = nullptr) {
  auto rule = std::make_unique<Rule>();
  rule->name = absl::StrCat(experiment.key, ": ", group != nullptr ? "no " : "", arms.name,
                            group != nullptr ? " on " + FormatGroup(*group) : "");
  for (const auto& condition : experiment.when) {
    rule->when.push_back(std::make_unique<schema::ConditionT>(*condition));
  }
  for (size_t i = 0; group != nullptr && i < group->when.size(); ++i) {
    const auto& [variable, values] = group->when[i];
    schema::ConditionT& condition =
        *rule->when.emplace_back(std::make_unique<schema::ConditionT>());
    condition.variable = variable;
    if (values.size() == 1) condition.equals = values.front();
    if (values.size() > 1) condition.one_of = values;
  }
  return rule;
}

// An earlier version of the rule, which has the same name, gives way. False if they are equal.
template <typename Rule>
bool PutFirst(std::unique_ptr<Rule> rule, std::vector<std::unique_ptr<Rule>>& rules) {
  const auto is_equal = [&](const auto& other) { return *other == *rule; };
  const bool is_new = std::none_of(rules.begin(), rules.end(), is_equal);
  EraseIf(rules, [&](const auto& other) { return other->name == rule->name; });
  rules.insert(rules.begin(), std::move(rule));
  return is_new;
}

}  // namespace

Names OrderOf(const PolicyT& policy, const schema::ArmT& arm) {
  return arm.candidates.empty() ? Listed(policy) : arm.candidates;
}

Arms ArmsOf(const PolicyT& policy, const schema::ExperimentT& experiment, const schema::ArmT& arm) {
  const schema::ArmT& control = *experiment.arms.front();
  return {arm.name, OrderOf(policy, arm), OrderOf(policy, control), arm.model, control.model};
}

Names PromotedOrder(const PolicyT& policy, const Arms& arms) {
  return WithFallbacks(InFull(policy, arms.order), arms.control_order);
}

bool ChangesOrder(const PolicyT& policy, const Arms& arms) {
  const Names order = PromotedOrder(policy, arms);
  const Names delegates = Before(order, kCpuCandidate);
  return !StartsWith(policy, delegates.empty() ? order : delegates);
}

Names Overtaken(const PolicyT& policy, const Arms& arms, const Names& rivals) {
  return Without(Before(Before(Listed(policy), arms.order.front()), arms.control_order.front()),
                 rivals);
}

Names Promote(PolicyT& policy, const schema::ExperimentT& experiment, const Arms& arms,
              const Names& rivals, bool keeps_fallbacks) {
  if (!arms.model.empty()) {
    auto rule = NewRule<schema::ModelRuleT>(experiment, arms);
    rule->use = arms.model;
    PutFirst(std::move(rule), policy.model_rules);
  }
  Names order = PromotedOrder(policy, arms);
  if (keeps_fallbacks) {
    order = WithFallbacks(order, Without(Before(Listed(policy), kCpuCandidate), rivals));
  }
  Names unneeded = Unneeded(policy, order, rivals);
  if (StartsWith(policy, order) && unneeded.empty()) return {};
  if (experiment.when.empty()) {
    RemoveCandidates(policy, unneeded);
    Reorder(policy, order);
    return unneeded;
  }
  // A preference adds no candidate, and a strict policy has the CPU kernels only if it lists them.
  if (Has(order, kCpuCandidate) && !Has(InFull(policy, Listed(policy)), kCpuCandidate)) {
    policy.candidates.emplace_back(std::make_unique<schema::CandidateT>())->name = kCpuCandidate;
  }
  // Last, since the other rules' preferences applied on top of the arm.
  schema::RuleT& rule = *policy.rules.emplace_back(NewRule<schema::RuleT>(experiment, arms));
  rule.prefer = order;
  rule.deny = unneeded;
  return unneeded;
}

Names Withdraw(PolicyT& policy, const schema::ExperimentT& experiment, const Arms& control,
               const Names& rivals) {
  const Names full = InFull(policy, Listed(policy));
  const Names losers = Without(Without(rivals, control.order), {kCpuCandidate});
  Names order = Before(full, kCpuCandidate);
  const bool loses_one = Without(order, losers) != order;
  if (Has(full, kCpuCandidate)) order.emplace_back(kCpuCandidate);
  // The devices that ran a loser need the control's candidates to fall back to.
  if (loses_one) order = Without(WithFallbacks(order, control.order), losers);
  const Names unneeded = Unneeded(policy, order, losers);
  if (experiment.when.empty()) {
    RemoveCandidates(policy, unneeded);
    Reorder(policy, order);
  } else if (!unneeded.empty()) {
    // A preference would undo what other experiments choose.
    policy.rules.emplace_back(NewRule<schema::RuleT>(experiment, control))->deny = unneeded;
  }
  return unneeded;
}

bool AddException(PolicyT& policy, const schema::ExperimentT& experiment, const Arms& arms,
                  const Group& group) {
  bool is_new = false;
  if (arms.model != arms.control_model) {
    auto rule = NewRule<schema::ModelRuleT>(experiment, arms, &group);
    rule->use = arms.control_model;
    if (!arms.model.empty()) rule->deny = {arms.model};
    is_new = PutFirst(std::move(rule), policy.model_rules);
  }
  const Names control = InFull(policy, arms.control_order);
  const Names order = PromotedOrder(policy, arms);
  auto rule = NewRule<schema::RuleT>(experiment, arms, &group);
  rule->deny = Without(order, control);
  if (Without(order, rule->deny) != control) rule->prefer = arms.control_order;
  if (rule->deny.empty() && rule->prefer.empty()) return is_new;
  return PutFirst(std::move(rule), policy.rules) || is_new;
}

}  // namespace gearbox::report
