// A decision record, for scripts and for people.

#pragma once

#include <string>

#include "acceleration/record.h"
#include "tools/json.h"

namespace gearbox::tools {

// An object, to which a command may add.
Json ReportRecord(const DecisionRecord& record);

// What was ruled out, what failed, and what ran where. `nodes_of` follows the count of nodes.
std::string DescribeRecord(const DecisionRecord& record, const std::string& nodes_of);

}  // namespace gearbox::tools
