// All that a report says about one experiment, by assigned arm and with the device as the unit.

#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/report/series.h"
#include "tools/report/verdict.h"

namespace gearbox::report {

// The intervals are corrected for the number of segments.
struct SegmentResult {
  Group group;
  Contrast contrast;
  Interval latency_ratio;
  Interval crash_difference;
  std::string harm;     // Empty if none is found.
  std::string finding;  // The same, with its figures.
};

// An arm beside the control, with one model. The control is set beside itself.
struct ModelResult {
  Contrast contrast;
  size_t segments_tested = 0;
  // Those that are harmed or large enough to show. Exceptions that join several GPUs come first.
  std::vector<SegmentResult> segments;
  std::vector<DayResult> days;
};

struct ArmResult {
  Count Of(Incident incident) const { return {incidents[incident], devices}; }
  // The one whose figures stand for the arm's.
  const ModelResult& deciding() const { return models[judgement.deciding_model]; }

  ArmPlan plan;
  // Over all models.
  int64_t devices = 0;
  int64_t launches = 0;
  int64_t runs = 0;
  int64_t without_runs = 0;
  int64_t missing_events = 0;
  int64_t with_gaps = 0;
  int64_t with_unexplained_gaps = 0;
  std::array<int64_t, kIncidents> incidents = {};
  // Devices by the candidate that they last ran on, by why they first fell back, by why the policy
  // withheld the arm, and by why they left it.
  std::map<std::string, int64_t> candidates;
  std::map<std::string, int64_t> fallback_causes;
  std::map<std::string, int64_t> withheld_causes;
  std::map<std::string, int64_t> guardrails;
  std::vector<ModelResult> models;  // As in the trial.

  // Not for the control.
  Judgement judgement;
  std::optional<int64_t> more_devices;
};

struct Analysis {
  const Trial* trial;
  Criteria criteria;
  SampleRatio sample_ratio;
  std::vector<ArmResult> arms;
  std::vector<std::string> warnings;
};

// The trial must outlive the result.
Analysis Analyse(const Trial& trial, const Criteria& criteria);

// At most `limit` segments under each heading, in their order: the harmed, and then the largest.
std::vector<const SegmentResult*> SegmentsToShow(const ModelResult& model, size_t limit);
// At most `limit` of an arm's models: the deciding one, and then the largest.
std::vector<int> ModelsToShow(const ArmResult& arm, size_t limit);

// "Ship", "Do not ship" and so on.
const char* AdviceLabel(Advice advice);
// A sentence, or nothing if the arm has a verdict.
std::string DescribeNeed(const ArmResult& arm);

}  // namespace gearbox::report
