// The part of `run`'s report that names classes, from --labels or from the model's own labels.

#pragma once

#include <string>

#include "absl/status/status.h"
#include "base/json.h"
#include "tools/labels.h"
#include "tools/workload.h"

namespace gearbox::tools {

// For the last run. `given` labels take the place of the model's own.
absl::Status ReportClasses(const Workload& workload, const Labels& given, Json& report,
                           std::string& text);

}  // namespace gearbox::tools
