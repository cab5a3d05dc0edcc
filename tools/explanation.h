// One device's decision, for people and for programs.

#pragma once

#include <string>
#include <vector>

#include "acceleration/policy/decision.h"
#include "base/json.h"
#include "configuration/driver.h"

namespace gearbox::tools {

Json FactsReport(const DeviceFacts& facts);
std::string FactsTable(const DeviceFacts& facts);

Json DecisionReport(const Decision& decision, const DeviceFacts& facts);
std::string DescribeDecision(const Decision& decision);

// As in "gpu (without MEAN), xnnpack, cpu".
std::string DescribeOrder(const Decision& decision);
std::string DescribeMove(const Decision& from, const Decision& to);
std::vector<std::string> CandidateNames(const Decision& decision);

// Whether they have the same candidates in the same order, set up the same way.
bool RunAlike(const Decision& a, const Decision& b);

}  // namespace gearbox::tools
