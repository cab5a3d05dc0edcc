// Writes the policy that follows from a report. docs/experiment-reports.md states the rules.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "configuration/settings.h"
#include "tools/report/analysis.h"

namespace gearbox::report {

struct NextPolicy {
  Settings settings;
  std::vector<std::string> changes;  // Sentences.
};

// Ends each of the policy's experiments that is decided, adds the exceptions that were found, and
// raises the revision. Fails if nothing would change, or if the logs are of other arms than the
// policy's.
absl::StatusOr<NextPolicy> ApplyReport(const Settings& settings,
                                       const std::vector<Analysis>& experiments);

}  // namespace gearbox::report
