// Whether an arm should ship. docs/experiments.md states the rules.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/report/harm.h"
#include "tools/report/trial.h"

namespace gearbox::report {

struct Criteria {
  // To ship, each arm needs this many devices with a latency.
  int min_devices = 20;
  // If set, shipping needs proof that the crash rate rises by less than this.
  std::optional<double> crash_margin;
  // For logs that were filtered on purpose: gaps are taken to hide nothing.
  bool allow_gaps = false;
};

enum class Advice : uint8_t { kShip, kShipExcept, kDoNotShip, kNotEnoughData };

struct Judgement {
  Advice advice = Advice::kNotEnoughData;
  // Whether any test found the arm to differ from the control. If it does not differ, this is ever
  // true in at most 5% of experiments.
  bool found_difference = false;
  std::vector<std::string> reasons;  // Sentences, the deciding one first.
  std::vector<std::string> caveats;  // What to know before shipping.
  std::vector<HarmedSegment> exceptions;
};

SampleRatio CheckSampleRatio(const Trial& trial);
bool IsMismatch(const SampleRatio& sample_ratio);

// The level of each test in each of `segments` segments.
double SegmentAlpha(const Trial& trial, size_t segments);

Judgement Judge(const Trial& trial, int arm, const Criteria& criteria);

}  // namespace gearbox::report
