// A decision record, for people.

#pragma once

#include <string>

#include "acceleration/record.h"

namespace gearbox::tools {

// What was ruled out, what failed, and what ran where. `signature` may be empty.
std::string DescribeRecord(const DecisionRecord& record, const std::string& signature);

}  // namespace gearbox::tools
