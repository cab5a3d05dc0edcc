#pragma once

#include <cstdint>

#include "absl/types/span.h"

namespace gearbox::budget {

// An error that an input like the samples will seldom exceed, from the relative `errors` that they
// gave in an output of so many `elements`. There must be at least one.
double PredictLargestError(absl::Span<const double> errors, int64_t elements);

}  // namespace gearbox::budget
