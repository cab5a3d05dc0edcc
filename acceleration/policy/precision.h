#pragma once

#include <cstdint>

#include "acceleration/policy/candidate.h"

namespace gearbox {

// kCoarse is bfloat16 or integers, whose errors only an error budget can judge.
enum class Precision : uint8_t { kSingle, kHalf, kCoarse };

// What a candidate's settings allow it, or whatever takes its leftover nodes, to compute floats in.
Precision PrecisionOf(const Candidate& candidate);

}  // namespace gearbox
