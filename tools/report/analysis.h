// All that a report says about one experiment, by assigned arm and with the device as the unit.

#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "tools/report/verdict.h"

namespace gearbox::report {

// The intervals are corrected for the number of segments.
struct SegmentResult {
  Segment segment;
  Contrast contrast;
  Interval latency_ratio;
  Interval crash_difference;
  std::string harm;  // Empty if none is found.
};

struct ArmResult {
  ArmPlan plan;
  Tally tally;
  int64_t launches = 0;
  int64_t runs = 0;
  std::array<Interval, kAdverseEvents> rates;
  // Devices by the candidate that they last ran on, by why they first fell back, and by why they
  // left the arm.
  std::map<std::string, int64_t> candidates;
  std::map<std::string, int64_t> fallback_causes;
  std::map<std::string, int64_t> guardrails;

  // Against the control, whose own are exactly 1 and 0.
  std::array<Interval, kMetrics> ratios;
  std::array<Interval, kAdverseEvents> differences;

  // Not for the control.
  Judgement judgement;
  std::string rules;  // For the judgement's exceptions: a policy's "rules" member, as JSON.
  size_t segments_tested = 0;
  std::vector<SegmentResult> segments;  // Those that are harmed or large enough to show.
};

struct Analysis {
  const Trial* trial;
  SampleRatio sample_ratio;
  std::vector<ArmResult> arms;
  std::vector<std::string> warnings;
};

// The trial must outlive the result.
Analysis Analyse(const Trial& trial, const Criteria& criteria);

// At most `limit` of an arm's segments, in their order: the harmed, and then the largest.
std::vector<const SegmentResult*> SegmentsToShow(const ArmResult& arm, size_t limit);

// "Ship", "Do not ship" and so on.
const char* AdviceLabel(Advice advice);

}  // namespace gearbox::report
