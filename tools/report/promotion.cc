#include "tools/report/promotion.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "configuration/policy_check.h"
#include "configuration/policy_tables.h"
#include "schema/policy_generated.h"
#include "tools/report/policy_edits.h"
#include "tools/report/scope.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

using schema::ArmT;
using schema::ExperimentT;

// Of the arms that ship, the one that is fastest where it would run. Null if there is none.
const ArmResult* Winner(const Analysis& analysis) {
  const ArmResult* winner = nullptr;
  double best = std::numeric_limits<double>::infinity();
  for (size_t index = 1; index < analysis.arms.size(); ++index) {
    const ArmResult& arm = analysis.arms[index];
    if (!arm.judgement.ships()) continue;
    // The devices of its exceptions count too, as no change.
    double sum = 0, devices = 0;
    for (size_t model = 0; model < arm.models.size(); ++model) {
      const Contrast& rest = arm.judgement.rest[model];
      if (rest.Measured() == 0) continue;
      sum += rest.effects[kMedian].difference() * static_cast<double>(rest.arm.devices);
      devices += static_cast<double>(arm.models[model].contrast.arm.devices);
    }
    if (sum / devices >= best) continue;
    best = sum / devices;
    winner = &arm;
  }
  return winner;
}

std::vector<std::string> GroupsOf(const ArmResult& arm) {
  std::vector<std::string> names;
  for (const Exception& exception : arm.judgement.exceptions) {
    names.push_back(FormatGroup(exception.group));
  }
  return names;
}

ArmT* FindArm(const ExperimentT& experiment, const std::string& name) {
  for (const auto& arm : experiment.arms) {
    if (arm->name == name) return arm.get();
  }
  return nullptr;
}

// An experiment of the policy, with what its report says.
struct Result {
  const ArmT& chosen() const {
    return winner != nullptr ? *FindArm(experiment, winner->plan.name) : *experiment.arms.front();
  }

  const Analysis* analysis;
  const ArmResult* winner;
  ExperimentT experiment;  // With the conditions for its rules.
  bool is_limited;         // Whether those hold only for models that took part.
  // Whether all devices that meet them ran its arms, and none ran anything else.
  bool is_whole;
  Arms arms;                        // Of the chosen one, before any change.
  std::vector<std::string> rivals;  // The first candidates of the others but the control.
};

class Promoter {
 public:
  explicit Promoter(schema::PolicyT& policy) : policy_(policy) {}

  bool has_changed() const { return has_changed_; }
  std::vector<std::string>& changes() { return changes_; }

  absl::Status Apply(const std::vector<Analysis>& analyses) {
    for (const Analysis& analysis : analyses) GEARBOX_RETURN_IF_ERROR(Read(analysis));
    // Losses come first, so that none undoes a promotion.
    for (const Result& result : results_) {
      if (result.winner != nullptr) continue;
      key_ = result.experiment.key;
      const std::vector<ArmResult>& arms = result.analysis->arms;
      if (std::all_of(arms.begin() + 1, arms.end(), IsRefused)) {
        EndWithLoss(result);
      } else {
        Continue(result, "an arm may yet ship");
      }
    }
    for (const Result& result : results_) {
      if (result.winner == nullptr) continue;
      key_ = result.experiment.key;
      if (const std::string obstacle = ObstacleTo(result); obstacle.empty()) {
        EndWithWinner(result);
      } else {
        Continue(result, absl::StrCat(result.arms.name, " cannot be promoted: ", obstacle));
      }
    }
    return absl::OkStatus();
  }

 private:
  template <typename... Pieces>
  void Say(const Pieces&... pieces) {
    changes_.push_back(absl::StrCat("Experiment ", key_, " ", pieces...));
  }

  static bool IsRefused(const ArmResult& arm) {
    return arm.judgement.advice == Advice::kDoNotShip && !arm.judgement.is_open_elsewhere;
  }

  auto Place() const {
    return std::find_if(policy_.experiments.begin(), policy_.experiments.end(),
                        [&](const auto& one) { return one->key == key_; });
  }

  absl::Status Read(const Analysis& analysis) {
    key_ = analysis.trial->key;
    if (Place() == policy_.experiments.end()) {
      Say("is not in the policy.");
      return absl::OkStatus();
    }
    const ExperimentT& experiment = **Place();
    GEARBOX_RETURN_IF_ERROR(At("experiment " + key_, CheckSameArms(experiment, analysis)));
    if (IsMismatch(analysis.sample_ratio)) {
      Say("is left as it is, since its data cannot be trusted.");
      return absl::OkStatus();
    }
    Result& result = results_.emplace_back(Result{&analysis, Winner(analysis), experiment});
    result.is_limited = LimitToTestedModels(*analysis.trial, result.experiment);
    result.is_whole = EnrolsAll(experiment) && policy_.experiments.size() == 1;
    result.arms = ArmsOf(policy_, experiment, result.chosen());
    for (const auto& arm : experiment.arms) {
      // An arm with another model says nothing of its candidates by themselves.
      const bool is_rival = arm != experiment.arms.front() && arm->name != result.arms.name &&
                            !HasVariants(experiment);
      if (is_rival) result.rivals.push_back(OrderOf(policy_, *arm).front());
    }
    return absl::OkStatus();
  }

  absl::Status CheckSameArms(const ExperimentT& experiment, const Analysis& analysis) const {
    if (analysis.arms.size() != experiment.arms.size() ||
        analysis.arms.front().plan.name != experiment.arms.front()->name) {
      return Invalid("the logs have other arms than the policy, or another control");
    }
    for (const ArmResult& result : analysis.arms) {
      const ArmT* arm = FindArm(experiment, result.plan.name);
      if (arm == nullptr) return Invalid("the policy has no arm named ", result.plan.name);
      if (result.devices == 0) continue;
      const std::string first = OrderOf(policy_, *arm).front();
      if (result.plan.model != arm->model ||
          (!arm->candidates.empty() && result.plan.first_candidate != first)) {
        return Invalid("in the logs, arm ", arm->name,
                       " has another model or first candidate than in the policy");
      }
    }
    return absl::OkStatus();
  }

  // Whether its rules would give candidates to just the launches that the experiment covered.
  static bool CanAimRules(const Result& result) {
    return result.is_limited && (result.arms.model.empty() || !TestsModelFile(result.experiment));
  }

  static bool Conflict(const Result& a, const Result& b) {
    const auto reorders = [](const Arms& arms) { return arms.order != arms.control_order; };
    const auto swaps = [](const Arms& arms) { return arms.model != arms.control_model; };
    return ((reorders(a.arms) && reorders(b.arms) && a.arms.order != b.arms.order) ||
            (swaps(a.arms) && swaps(b.arms) && a.arms.model != b.arms.model)) &&
           MayBothHold(a.experiment, b.experiment);
  }

  // Without what a loss has taken away since.
  Arms ArmsNow(const Result& result) const {
    return ArmsOf(policy_, result.experiment, result.chosen());
  }

  // Why promoting the winner would go beyond what was tested. Empty if it would not.
  std::string ObstacleTo(const Result& result) const {
    for (const Result& other : results_) {
      if (&other == &result || other.winner == nullptr || !Conflict(result, other)) continue;
      return absl::StrCat(other.arms.name, " of experiment ", other.experiment.key,
                          " ships for the same devices, and the two were never compared");
    }
    const Arms arms = ArmsNow(result);
    const bool needs_rules =
        ChangesOrder(policy_, arms) ||
        (!result.winner->judgement.exceptions.empty() && arms.order != arms.control_order);
    if (needs_rules && !CanAimRules(result)) {
      return result.is_limited
                 ? "a rule would test the conditions on the model against the variant; use "
                   "model.name"
                 : "its candidates were tested only with the models that have the variants, and "
                   "the logs have no model_name by which a rule could pick those out";
    }
    const std::vector<std::string> overtaken = Overtaken(policy_, arms, result.rivals);
    if (result.is_whole || overtaken.empty()) return "";
    return absl::StrCat("it was never compared with ", FormatList(overtaken),
                        ", which the policy tries first on other devices");
  }

  void Continue(const Result& result, const std::string& reason) {
    Say("goes on, since ", reason, ".");
    for (size_t index = 1; index < result.analysis->arms.size(); ++index) {
      const ArmResult& arm = result.analysis->arms[index];
      ArmT& listed = *FindArm(**Place(), arm.plan.name);
      const Arms arms = ArmsOf(policy_, **Place(), listed);
      bool is_new = false;
      for (const Exception& exception : arm.judgement.exceptions) {
        is_new |= AddException(policy_, result.experiment, arms, exception.group);
      }
      if (!is_new) continue;
      // Those devices need the control's candidates to fall back to.
      if (!listed.candidates.empty()) listed.candidates = PromotedOrder(policy_, arms);
      Say("keeps ", arm.plan.name, " off ", FormatList(GroupsOf(arm)), ".");
      has_changed_ = true;
    }
  }

  // Gives the chosen arm to the devices that meet the conditions. Returns what they lose.
  std::vector<std::string> Give(const Result& result, const Arms& arms) {
    // An order that stands already needs no rule, which might reach other models.
    const bool keeps_fallbacks =
        !result.is_whole || (HasVariants(result.experiment) && !ChangesOrder(policy_, arms));
    Arms given = arms;
    if (!CanAimRules(result)) given.order = given.control_order = OrderOf(policy_, ArmT());
    return Promote(policy_, result.experiment, given, result.rivals, keeps_fallbacks);
  }

  void EndWithLoss(const Result& result) {
    const Arms control = ArmsNow(result);
    policy_.experiments.erase(Place());
    if (result.is_whole && (CanAimRules(result) || !ChangesOrder(policy_, control))) {
      Say("has ended: ", control.name, " stays", Where(result), ".");
      return Finish(result, Give(result, control));
    }
    std::vector<std::string> rivals = result.rivals;
    // A winner that names no candidates ran the policy's.
    for (const Result& other : results_) {
      if (other.winner == nullptr || !other.chosen().candidates.empty()) continue;
      if (other.arms.order == other.arms.control_order) continue;
      rivals.erase(std::remove(rivals.begin(), rivals.end(), other.arms.order.front()),
                   rivals.end());
    }
    Say("has ended: no arm ships, and its devices follow the policy's order.");
    Finish(result, Withdraw(policy_, result.experiment, control, rivals));
  }

  void EndWithWinner(const Result& result) {
    const Arms arms = ArmsNow(result);
    const bool moves_variant = !arms.model.empty() && ChangesOrder(policy_, arms);
    policy_.experiments.erase(Place());
    const std::vector<std::string> dropped = Give(result, arms);
    const std::vector<Exception>& exceptions = result.winner->judgement.exceptions;
    for (const Exception& exception : exceptions) {
      AddException(policy_, result.experiment, arms, exception.group);
    }
    Say("has ended: ", arms.name, " is promoted", Where(result),
        exceptions.empty() ? "" : ", except on " + FormatList(GroupsOf(*result.winner)), ".");
    if (moves_variant) {
      Say("gives its candidates to those models by name, so also in a version of the app that "
          "lacks ",
          arms.model, ".");
    }
    Finish(result, dropped);
  }

  static std::string Where(const Result& result) {
    const bool names_models = HasVariants(result.experiment) && result.is_limited;
    if (result.experiment.when.empty()) return "";
    return absl::StrCat(names_models ? " for the models that took part," : "",
                        " where the experiment's conditions hold");
  }

  void Finish(const Result& result, const std::vector<std::string>& dropped) {
    has_changed_ = true;
    if (!dropped.empty()) {
      Say("no longer needs ", FormatList(dropped), ", which it takes away",
          result.experiment.when.empty() ? "." : " where its conditions hold.");
    }
    if (!policy_.experiments.empty()) {
      Say("may have shared devices with the others, whose results may now change.");
    }
  }

  schema::PolicyT& policy_;
  std::vector<Result> results_;
  std::string key_;  // Of the experiment in hand.
  std::vector<std::string> changes_;
  bool has_changed_ = false;
};

// The object API cannot tell empty text from none.
template <typename Owners>
bool HasEmptyTest(const Owners* owners) {
  for (const auto* owner : All(owners)) {
    for (const schema::Condition* condition : All(owner->when())) {
      for (const flatbuffers::String* text : {condition->equals(), condition->matches()}) {
        if (text != nullptr && text->size() == 0) return true;
      }
    }
  }
  return false;
}

absl::Status CheckRewritable(const Settings& settings) {
  const schema::Policy* policy = settings.policy();
  if (policy == nullptr) return Invalid("not a policy");
  GEARBOX_RETURN_IF_ERROR(CheckPolicy(*policy));
  if (!settings.unknown_fields().empty()) {
    return Unsupported(settings.unknown_fields().front(),
                       " is from a newer format, and would be lost");
  }
  if (HasEmptyTest(policy->rules()) || HasEmptyTest(policy->experiments()) ||
      HasEmptyTest(policy->model_rules())) {
    return Unsupported("a condition's empty text would be lost; write it as \"one_of\": [\"\"]");
  }
  if (policy->revision() == std::numeric_limits<int64_t>::max()) {
    return OverLimit("revision: cannot be raised any further");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<NextPolicy> ApplyReport(const Settings& settings,
                                       const std::vector<Analysis>& experiments) {
  GEARBOX_RETURN_IF_ERROR(CheckRewritable(settings));
  schema::PolicyT policy;
  settings.policy()->UnPackTo(&policy);
  Promoter promoter(policy);
  GEARBOX_RETURN_IF_ERROR(promoter.Apply(experiments));
  std::vector<std::string>& changes = promoter.changes();
  if (!promoter.has_changed()) {
    std::string why;
    for (const std::string& change : changes) absl::StrAppend(&why, "\n", change);
    return absl::FailedPreconditionError("nothing would change, so no policy is written" + why);
  }
  changes.push_back(absl::StrCat("The revision is now ", ++policy.revision, "."));
  if (!policy.expires.empty())
    changes.push_back(absl::StrCat("It still expires at ", policy.expires, "."));
  if (policy.rollout != nullptr && policy.rollout->share < 1) {
    changes.push_back(absl::StrCat("Its rollout still reaches ", FormatShare(policy.rollout->share),
                                   " of the devices."));
  }
  NextPolicy next = {Settings::Pack(policy), std::move(changes)};
  GEARBOX_RETURN_IF_ERROR(At("the next policy", CheckPolicy(*next.settings.policy())));
  return next;
}

}  // namespace gearbox::report
