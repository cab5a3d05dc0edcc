// Tests for the ways in which an arm can be worse than the control, and finds where it is.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/report/segments.h"

namespace gearbox::report {

enum class Harm : uint8_t { kCrashes, kSlower, kNoRuns, kValidation, kSlowerTail };
inline constexpr int kHarmTests = 5;

// The share of devices that may fail validation. The guardrail's other causes affect the control
// too, which cannot leave, so they are left to the tests that compare the arms.
inline constexpr double kMostFailing = 0.10;
// A tail that is slower by less than this does not matter.
inline constexpr double kTailMargin = 1.10;
// Fewer devices than this in an arm say too little of their own spread to be trusted on latency.
inline constexpr int kLeastForLatency = 5;

// The devices with a latency, in whichever arm has fewer.
int64_t Measured(const Contrast& contrast);

// The clearest harm. The median is tested at `median_alpha`, and each of the others at `alpha`.
std::optional<Harm> FindHarm(const Contrast& contrast, double median_alpha, double alpha);

// "is slower".
const char* HarmName(Harm harm);
// "is slower: median latency is 1.60× the control's".
std::string Describe(Harm harm, const Contrast& contrast);

struct HarmedSegment {
  Segment segment;
  Harm harm;
};

// Sets aside segments until none shows harm at `alpha`, and returns them.
std::vector<HarmedSegment> SetAsideHarmed(Breakdown& breakdown, double alpha);

}  // namespace gearbox::report
