// A decision record, for people.

#pragma once

#include <string>

#include "acceleration/record.h"

namespace gearbox::tools {

// What was ruled out, what failed, and what ran where. `nodes_of` follows the count of nodes.
std::string DescribeRecord(const DecisionRecord& record, const std::string& nodes_of);

}  // namespace gearbox::tools
