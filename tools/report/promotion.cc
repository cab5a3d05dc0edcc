#include "tools/report/promotion.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "configuration/policy_check.h"
#include "configuration/policy_tables.h"
#include "configuration/variables.h"
#include "schema/policy_generated.h"
#include "tools/report/policy_edits.h"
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

class Promoter {
 public:
  explicit Promoter(schema::PolicyT& policy) : policy_(policy) {}

  bool has_changed() const { return has_changed_; }
  std::vector<std::string>& changes() { return changes_; }

  absl::Status Apply(const Analysis& analysis) {
    key_ = analysis.trial->key;
    auto& all = policy_.experiments;
    const auto place =
        std::find_if(all.begin(), all.end(), [&](const auto& one) { return one->key == key_; });
    if (place == all.end()) {
      Say("is not in the policy.");
      return absl::OkStatus();
    }
    const ExperimentT experiment = **place;
    GEARBOX_RETURN_IF_ERROR(At("experiment " + key_, CheckSameArms(experiment, analysis)));
    if (IsMismatch(analysis.sample_ratio)) {
      Say("is left as it is, since its data cannot be trusted.");
      return absl::OkStatus();
    }
    const ArmResult* winner = Winner(analysis);
    const auto is_refused = [](const ArmResult& arm) {
      return arm.judgement.advice == Advice::kDoNotShip && !arm.judgement.is_open_elsewhere;
    };
    if (winner == nullptr &&
        !std::all_of(analysis.arms.begin() + 1, analysis.arms.end(), is_refused)) {
      Continue(**place, analysis);
      return absl::OkStatus();
    }
    all.erase(place);
    End(experiment, winner);
    return absl::OkStatus();
  }

 private:
  template <typename... Pieces>
  void Say(const Pieces&... pieces) {
    changes_.push_back(absl::StrCat("Experiment ", key_, " ", pieces...));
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

  void Continue(const ExperimentT& experiment, const Analysis& analysis) {
    Say("goes on, since an arm may yet ship.");
    for (size_t index = 1; index < analysis.arms.size(); ++index) {
      const ArmResult& arm = analysis.arms[index];
      ArmT& listed = *FindArm(experiment, arm.plan.name);
      const Arms arms = ArmsOf(policy_, experiment, listed);
      bool is_new = false;
      for (const Exception& exception : arm.judgement.exceptions) {
        is_new |= AddException(policy_, experiment, arms, exception.group);
      }
      if (!is_new) continue;
      // Those devices need the control's candidates to fall back to.
      if (!listed.candidates.empty()) listed.candidates = PromotedOrder(policy_, arms);
      Say("keeps ", arm.plan.name, " off ", FormatList(GroupsOf(arm)), ".");
      has_changed_ = true;
    }
  }

  // Without a winner, the control is promoted.
  void End(const ExperimentT& experiment, const ArmResult* winner) {
    const ArmT& chosen =
        winner != nullptr ? *FindArm(experiment, winner->plan.name) : *experiment.arms.front();
    const Arms arms = ArmsOf(policy_, experiment, chosen);
    const std::vector<std::string> dropped = Promote(policy_, experiment, arms);
    const bool has_exceptions = winner != nullptr && !winner->judgement.exceptions.empty();
    for (size_t i = 0; has_exceptions && i < winner->judgement.exceptions.size(); ++i) {
      AddException(policy_, experiment, arms, winner->judgement.exceptions[i].group);
    }
    has_changed_ = true;
    Say("has ended: ", chosen.name, winner != nullptr ? " is promoted" : " stays",
        experiment.when.empty() ? "" : " where the experiment's conditions hold",
        has_exceptions ? ", except on " + FormatList(GroupsOf(*winner)) : "", ".");
    if (!dropped.empty()) Say("no longer needs ", FormatList(dropped), ", which it takes away.");
    if (!policy_.experiments.empty()) {
      Say("may have shared devices with the others, whose results may now change.");
    }
    const auto is_of_model = [](const auto& condition) {
      return absl::StartsWith(condition->variable, kModelPrefix);
    };
    if (!chosen.model.empty() &&
        std::any_of(experiment.when.begin(), experiment.when.end(), is_of_model)) {
      Say("has conditions on the model, which its new rules test on the variant. Check them.");
    }
  }

  schema::PolicyT& policy_;
  std::string key_;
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
  for (const Analysis& analysis : experiments) GEARBOX_RETURN_IF_ERROR(promoter.Apply(analysis));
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
