#include "acceleration/experiments/assignment.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "acceleration/experiments/bucketing.h"
#include "acceleration/policy/conditions.h"
#include "schema/policy_generated.h"

namespace gearbox::experiments {
namespace {

const schema::Arm* FindArm(const schema::Experiment& experiment, absl::string_view name) {
  for (const schema::Arm* arm : *experiment.arms()) {
    if (View(arm->name()) == name) return arm;
  }
  return nullptr;
}

bool Passes(const schema::Filter& filter, const std::string& unit_id,
            const DecisionInputs& inputs) {
  const std::string attribute(View(filter.attribute()));
  const std::string value = attribute.empty() ? unit_id : ValueOf(attribute, inputs).value_or("");
  if (value.empty()) return false;
  const double position = *Hash(View(filter.seed()), value, filter.hash_version());
  return std::any_of(filter.ranges()->begin(), filter.ranges()->end(), [&](const auto* range) {
    return Range{range->start(), range->end()}.Holds(position);
  });
}

// A unit that could follow only some of the arms would make the arms' units differ.
bool HasEveryModel(const schema::Experiment& experiment, const DecisionInputs& inputs) {
  return std::all_of(experiment.arms()->begin(), experiment.arms()->end(), [&](const auto* arm) {
    const std::string model(View(arm->model()));
    return model.empty() || (inputs.has_variant && inputs.has_variant(model));
  });
}

const schema::Arm* ArmByHash(const schema::Experiment& experiment, const std::string& unit_id,
                             const DecisionInputs& inputs) {
  for (const schema::Filter* filter : All(experiment.filters())) {
    if (!Passes(*filter, unit_id, inputs)) return nullptr;
  }
  const schema::Namespace* space = experiment.namespace_();
  if (unit_id.empty() || (space != nullptr && !InNamespace(unit_id, View(space->name()),
                                                           {space->start(), space->end()}))) {
    return nullptr;
  }
  const absl::string_view seed = View(experiment.seed());
  const std::optional<int> index = ChooseArm(
      *Hash(seed.empty() ? View(experiment.key()) : seed, unit_id, experiment.hash_version()),
      ArmRanges(static_cast<int>(experiment.arms()->size()), experiment.coverage(),
                WeightsOf(experiment)));
  return index ? experiment.arms()->Get(*index) : nullptr;
}

class Assigner {
 public:
  Assigner(const DecisionInputs& inputs, std::vector<std::string>& warnings)
      : inputs_(inputs), warnings_(warnings) {}

  std::optional<ArmAssignment> Assign(const schema::Experiment& experiment) {
    const std::string key(View(experiment.key()));
    if (!IsUnderstood(experiment)) {
      warnings_.push_back(absl::StrCat(
          "experiment ", key, " is not wholly understood by this version, so it is left out"));
      return std::nullopt;
    }
    if (!HasEveryModel(experiment, inputs_)) return std::nullopt;
    const schema::Arm* arm = ArmFromApp(experiment, key);
    // An arm that is forced for a test needs no targeting, but one from a flag service does.
    const bool is_targeted = arm == nullptr || experiment.assigned_by_app();
    if (arm == nullptr) arm = FindArm(experiment, View(experiment.forced_arm()));
    const bool forced = arm != nullptr;
    if (!forced && !experiment.assigned_by_app()) arm = ArmByHash(experiment, UnitId(), inputs_);
    // The conditions come last, since they may cost a probe.
    if (arm == nullptr || (is_targeted && !AllHold(experiment.when(), inputs_))) {
      return std::nullopt;
    }
    ArmAssignment assignment = {key, arm->name()->str(), forced};
    if (IsGuarded(experiment, *arm) && inputs_.has_left_arm) {
      assignment.left_because = inputs_.has_left_arm(key, assignment.arm).value_or("");
    }
    return assignment;
  }

 private:
  const schema::Arm* ArmFromApp(const schema::Experiment& experiment, const std::string& key) {
    const auto given = inputs_.forced_arms.find(key);
    if (given == inputs_.forced_arms.end()) return nullptr;
    const schema::Arm* arm = FindArm(experiment, given->second);
    if (arm == nullptr) {
      warnings_.push_back(absl::StrCat("experiment ", key, " has no arm named ", given->second));
    }
    return arm;
  }

  const std::string& UnitId() {
    if (!unit_id_) unit_id_ = inputs_.unit_id ? inputs_.unit_id() : "";
    return *unit_id_;
  }

  const DecisionInputs& inputs_;
  std::vector<std::string>& warnings_;
  std::optional<std::string> unit_id_;
};

}  // namespace

std::vector<ArmAssignment> AssignArms(const schema::Policy& policy, const DecisionInputs& inputs,
                                      std::vector<std::string>& warnings) {
  std::vector<ArmAssignment> assignments;
  Assigner assigner(inputs, warnings);
  for (const schema::Experiment* experiment : All(policy.experiments())) {
    if (auto assignment = assigner.Assign(*experiment)) assignments.push_back(*assignment);
  }
  for (const Enrolment& enrolment : Enrolments(policy, assignments)) {
    if (!enrolment.is_overridden) continue;
    warnings.push_back(absl::StrCat(
        "experiment ", View(enrolment.experiment->key()),
        " has no effect here, since an earlier one chooses the candidates; give them a namespace"));
  }
  return assignments;
}

std::vector<Enrolment> Enrolments(const schema::Policy& policy,
                                  const std::vector<ArmAssignment>& assignments) {
  std::vector<Enrolment> enrolments;
  bool chosen = false;
  for (const schema::Experiment* experiment : All(policy.experiments())) {
    if (enrolments.size() == assignments.size()) break;
    const ArmAssignment& assignment = assignments[enrolments.size()];
    if (View(experiment->key()) != assignment.key) continue;
    const schema::Arm* arm = FindArm(*experiment, assignment.arm);
    const bool would_choose = MakesChoices(*experiment);
    enrolments.push_back({experiment, arm,
                          assignment.left_because.empty() ? arm : experiment->arms()->Get(0),
                          would_choose && !chosen, would_choose && chosen});
    chosen |= would_choose;
  }
  return enrolments;
}

bool IsGuarded(const schema::Experiment& experiment, const schema::Arm& arm) {
  return &arm != experiment.arms()->Get(0) &&
         (experiment.guardrail() == nullptr || experiment.guardrail()->enabled());
}

std::vector<double> WeightsOf(const schema::Experiment& experiment) {
  std::vector<double> weights;
  for (const schema::Arm* arm : *experiment.arms()) weights.push_back(arm->weight());
  if (!AddsUpToOne(weights))
    weights.assign(weights.size(), 1 / static_cast<double>(weights.size()));
  return weights;
}

}  // namespace gearbox::experiments
