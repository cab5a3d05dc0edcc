#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "acceleration/record.h"

namespace gearbox {

// Why one candidate did not serve.
struct Failure {
  std::string candidate;
  Outcome outcome;
  absl::Status cause;
};

// One error that lists them all. Its kind is that of the last failure, which is the last resort's;
// but it is kUnavailable only if every candidate was.
absl::Status CombineFailures(const std::vector<Exclusion>& excluded,
                             const std::vector<Failure>& failures);

}  // namespace gearbox
