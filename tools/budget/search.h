#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "tools/budget/error_meter.h"
#include "tools/budget/mix.h"

namespace gearbox::budget {

struct SearchResult {
  Mix mix;
  std::string why_empty;  // If the mix is.
};

// The mix that saves the most time under `base`, a candidate of the CPU back end in full precision,
// while its predicted error stays within `max_error`. `progress` hears of each phase.
absl::StatusOr<SearchResult> SearchMix(const ErrorMeter& meter, const Candidate& base,
                                       double max_error,
                                       absl::FunctionRef<void(const std::string&)> progress);

}  // namespace gearbox::budget
