// A decision record as the C API and the command give it. docs/commands.md lists the fields.

#pragma once

#include <vector>

#include "acceleration/quarantine.h"
#include "acceleration/record.h"
#include "base/json.h"

namespace gearbox {

// Each gives an object, to which the caller may add.
Json RecordJson(const DecisionRecord& record);
Json ArmJson(const ArmAssignment& arm);
Json ExclusionJson(const Exclusion& exclusion);

// A list of objects.
Json QuarantinesJson(const std::vector<Quarantine>& quarantines);

}  // namespace gearbox
