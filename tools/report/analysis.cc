#include "tools/report/analysis.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/json.h"
#include "tools/text.h"

namespace gearbox::report {
namespace {

using tools::Counted;

constexpr int64_t kLeastToShow = 5;

std::string Quoted(const std::string& text) { return Json(text).ToString(Json::Style::kLine); }

std::string RulesFor(const std::vector<HarmedSegment>& exceptions,
                     const std::vector<std::string>& candidates) {
  if (exceptions.empty() || candidates.empty()) return "";
  const std::string denied = absl::StrJoin(
      candidates, ", ", [](std::string* out, const std::string& name) { *out += Quoted(name); });
  std::vector<std::string> rules;
  for (const auto& [segment, harm] : exceptions) {
    rules.push_back(absl::StrCat("  {\"when\": [{\"variable\": \"", segment.variable, "\", \"",
                                 segment.is_pattern ? "matches" : "equals",
                                 "\": ", Quoted(segment.value), "}], \"deny\": [", denied, "]}"));
  }
  return absl::StrCat("\"rules\": [\n", absl::StrJoin(rules, ",\n"), "\n]");
}

void AddSegments(const Trial& trial, int arm, ArmResult& result) {
  const Breakdown breakdown(trial, arm);
  result.segments_tested = breakdown.segments().size();
  const double alpha = SegmentAlpha(trial, result.segments_tested);
  for (const Segment& segment : breakdown.segments()) {
    const Contrast contrast = breakdown.Of(segment);
    const auto& [treated, control] = contrast;
    std::optional<Harm> harm = FindHarm(contrast, alpha, alpha);
    // Harm may show only once another segment is set aside.
    for (const HarmedSegment& exception : result.judgement.exceptions) {
      if (exception.segment.cells == segment.cells) harm = exception.harm;
    }
    if (!harm && std::min(treated.devices, control.devices) < kLeastToShow) continue;
    result.segments.push_back({segment, contrast,
                               Ratio(treated.samples[kMedian], control.samples[kMedian], alpha),
                               RateDifference(treated.Of(kCrashed), control.Of(kCrashed), alpha),
                               harm ? HarmName(*harm) : ""});
  }
}

void CompareWithControl(const Tally& control, bool is_control, ArmResult& result) {
  const Tally& tally = result.tally;
  for (int metric = 0; metric < kMetrics; ++metric) {
    result.ratios[metric] = is_control
                                ? Interval{1, 1, 1}
                                : Ratio(tally.samples[metric], control.samples[metric], kAlpha);
  }
  for (const AdverseEvent event : {kFellBack, kCrashed, kLeftArm}) {
    result.rates[event] = Rate(tally.Of(event), kAlpha);
    result.differences[event] =
        is_control ? Interval{} : RateDifference(tally.Of(event), control.Of(event), kAlpha);
  }
}

std::vector<std::string> Warnings(const Analysis& analysis) {
  const Trial& trial = *analysis.trial;
  std::vector<std::string> warnings;
  const auto warn_if = [&](bool condition, const auto&... pieces) {
    if (condition) warnings.push_back(absl::StrCat(pieces...));
  };
  warn_if(trial.forced_units > 0,
          "Left out, as their arm was forced: ", Counted(trial.forced_units, "unit"),
          ". --include-forced keeps them.");
  warn_if(trial.switched_units > 0, "Left out, as they were seen in more than one arm: ",
          Counted(trial.switched_units, "unit"), ".");
  warn_if(trial.designs > 1,
          "The arms or their weights changed on the way, so the arms may hold different kinds of "
          "device. Start again under a new key.");
  warn_if(trial.policies > 1, "The devices had ", trial.policies, " different policies.");
  warn_if(trial.models > 1, "The devices ran ", trial.models,
          " different models, whose latencies are pooled.");
  for (const ArmResult& arm : analysis.arms) {
    const int64_t unexplained = arm.tally.with_unexplained_gaps;
    warn_if(arm.tally.with_gaps > 0, "In \"", arm.plan.name, "\", gaps in the logs of ",
            Counted(arm.tally.with_gaps, "device"), " leave ",
            Counted(arm.tally.missing_events, "event"), " missing. ",
            unexplained == 0
                ? "Full logs dropped them, and kept the crashes and guardrail events."
                : absl::StrCat("On ", Counted(unexplained, "device"), " they may hide a crash."));
    const int64_t unmeasured = arm.tally.devices - arm.tally.samples[kMedian].size;
    warn_if(unmeasured > 0, "In \"", arm.plan.name, "\", ", Counted(unmeasured, "device"),
            " finished no run. The rates count them, but the latencies cannot.");
  }
  return warnings;
}

}  // namespace

Analysis Analyse(const Trial& trial, const Criteria& criteria) {
  Analysis analysis = {&trial, CheckSampleRatio(trial)};
  for (const ArmPlan& plan : trial.arms) analysis.arms.push_back({plan});
  for (const DeviceSummary& device : trial.devices) {
    ArmResult& arm = analysis.arms[device.arm];
    arm.tally.Add(device);
    arm.launches += device.launches;
    arm.runs += device.runs;
    if (!device.candidate.empty()) ++arm.candidates[std::string(device.candidate)];
    if (device.adverse_events[kFellBack]) ++arm.fallback_causes[std::string(device.fallback_cause)];
    if (device.adverse_events[kLeftArm]) ++arm.guardrails[std::string(device.guardrail)];
  }
  for (int index = 0; index < static_cast<int>(analysis.arms.size()); ++index) {
    ArmResult& arm = analysis.arms[index];
    CompareWithControl(analysis.arms.front().tally, index == 0, arm);
    if (index == 0) continue;
    arm.judgement = Judge(trial, index, criteria);
    arm.rules = RulesFor(arm.judgement.exceptions, arm.plan.candidates);
    AddSegments(trial, index, arm);
  }
  analysis.warnings = Warnings(analysis);
  return analysis;
}

std::vector<const SegmentResult*> SegmentsToShow(const ArmResult& arm, size_t limit) {
  std::vector<const SegmentResult*> shown;
  for (const SegmentResult& segment : arm.segments) shown.push_back(&segment);
  const auto rank = [](const SegmentResult* of) {
    return std::pair(!of->harm.empty(), of->contrast.arm.devices + of->contrast.control.devices);
  };
  std::sort(shown.begin(), shown.end(),
            [&](auto a, auto b) { return std::pair(rank(b), a) < std::pair(rank(a), b); });
  shown.resize(std::min(shown.size(), limit));
  std::sort(shown.begin(), shown.end());
  return shown;
}

const char* AdviceLabel(Advice advice) {
  constexpr const char* kLabels[] = {"Ship", "Ship, except on some devices", "Do not ship",
                                     "Not enough data"};
  return kLabels[static_cast<int>(advice)];
}

}  // namespace gearbox::report
