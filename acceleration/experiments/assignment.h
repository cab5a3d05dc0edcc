// Which arms a unit is in. Like Decide, which calls it, a pure function of the policy and the
// inputs. The policy has passed CheckPolicy.

#pragma once

#include <string>
#include <vector>

#include "acceleration/policy/decision_inputs.h"
#include "acceleration/record.h"

namespace gearbox::schema {
struct Arm;
struct Experiment;
struct Policy;
}  // namespace gearbox::schema

namespace gearbox::experiments {

// In the policy's order.
std::vector<ArmAssignment> AssignArms(const schema::Policy& policy, const DecisionInputs& inputs,
                                      std::vector<std::string>& warnings);

// An assignment's parts of the policy.
struct Enrolment {
  const schema::Experiment* experiment;
  const schema::Arm* arm;
  const schema::Arm* followed;  // The same, or the control once the unit has left its arm.
  // Of the unit's experiments that name candidates or models, only the first can choose them.
  bool chooses;
  bool is_overridden;
};

// One for each of `assignments`, which came from this policy.
std::vector<Enrolment> Enrolments(const schema::Policy& policy,
                                  const std::vector<ArmAssignment>& assignments);

// Whether the guardrail can take a unit out of this arm.
bool IsGuarded(const schema::Experiment& experiment, const schema::Arm& arm);

// Equal ones if the policy gives none.
std::vector<double> WeightsOf(const schema::Experiment& experiment);

}  // namespace gearbox::experiments
