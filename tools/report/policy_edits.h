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

// Gives the arm to all devices that meet the conditions of the experiment, which is no longer in
// the policy. The control's candidates follow the arm's, so that a device that cannot use the arm
// does no worse than before. Returns the candidates that those devices lose.
std::vector<std::string> Promote(schema::PolicyT& policy, const schema::ExperimentT& experiment,
                                 const Arms& arms);

// The order that Promote gives.
std::vector<std::string> PromotedOrder(const schema::PolicyT& policy, const Arms& arms);

// Makes a group of the devices that have that order run as the control does. False if the policy
// says so already.
bool AddException(schema::PolicyT& policy, const schema::ExperimentT& experiment, const Arms& arms,
                  const Group& group);

}  // namespace gearbox::report
