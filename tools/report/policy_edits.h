// Changes to a policy that make devices run as an experiment's arm did, or as its control did.

#pragma once

#include <string>
#include <vector>

#include "tools/report/trial.h"

namespace gearbox::schema {
struct ArmT;
struct ExperimentT;
struct PolicyT;
}  // namespace gearbox::schema

namespace gearbox::report {

// An arm's candidates, or the policy's if it names none.
std::vector<std::string> OrderOf(const schema::PolicyT& policy, const schema::ArmT& arm);

// What an arm and its control run, as worked out before the policy changes.
struct Arms {
  std::string name;
  std::vector<std::string> order, control_order;
  std::string model, control_model;
};
Arms ArmsOf(const schema::PolicyT& policy, const schema::ExperimentT& experiment,
            const schema::ArmT& arm);

// The arm's candidates and then the control's, so that a device that cannot use the arm does no
// worse than before.
std::vector<std::string> PromotedOrder(const schema::PolicyT& policy, const Arms& arms);

// Whether the policy starts in another way than that.
bool ChangesOrder(const schema::PolicyT& policy, const Arms& arms);

// The candidates that the policy tries before both the arm's first and the control's, apart from
// the `rivals`.
std::vector<std::string> Overtaken(const schema::PolicyT& policy, const Arms& arms,
                                   const std::vector<std::string>& rivals);

// In the next two, the experiment is no longer in the policy, and `rivals` are the first candidates
// of its other arms. They take away only rivals, and only those that the arm, the control, the
// rules and other experiments do not need. They return those.

// Gives the arm to all devices that meet the experiment's conditions. If `keeps_fallbacks`, the
// policy's other candidates stay ahead of the CPU kernels.
std::vector<std::string> Promote(schema::PolicyT& policy, const schema::ExperimentT& experiment,
                                 const Arms& arms, const std::vector<std::string>& rivals,
                                 bool keeps_fallbacks);

// Keeps the policy's order, but for the rivals, which lost to the control.
std::vector<std::string> Withdraw(schema::PolicyT& policy, const schema::ExperimentT& experiment,
                                  const Arms& control, const std::vector<std::string>& rivals);

// Makes a group of the devices that have that order run as the control does. False if the policy
// says so already.
bool AddException(schema::PolicyT& policy, const schema::ExperimentT& experiment, const Arms& arms,
                  const Group& group);

}  // namespace gearbox::report
