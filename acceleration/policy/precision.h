#pragma once

#include <cstdint>

#include "acceleration/policy/candidate.h"

namespace gearbox {

enum class Precision : uint8_t { kSingle, kHalf };

// What a candidate's settings allow it, or whatever takes its leftover nodes, to compute floats in.
Precision PrecisionOf(const Candidate& candidate);

}  // namespace gearbox
