// The report for terminals and for programs.

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/json.h"
#include "tools/report/render.h"
#include "tools/report/wording.h"
#include "tools/text.h"

namespace gearbox::report {
namespace {

Json IntervalJson(const Interval& interval) {
  return Json::Object(
      {{"estimate", interval.estimate}, {"low", interval.low}, {"high", interval.high}});
}

Json CountsJson(const std::map<std::string, int64_t>& counts) {
  Json json = Json::Object();
  for (const auto& [name, count] : counts) json.Set(name, count);
  return json;
}

Json ConditionJson(const Segment& segment) {
  Json json = Json::Object();
  json.Set("variable", segment.variable);
  json.Set(segment.is_pattern ? "matches" : "equals", segment.value);
  return json;
}

Json SegmentJson(const SegmentResult& result) {
  Json json = ConditionJson(result.segment);
  json.Set("units", result.contrast.arm.devices);
  json.Set("control_units", result.contrast.control.devices);
  json.Set("latency_ratio", IntervalJson(result.latency_ratio));
  json.Set("crash_difference", IntervalJson(result.crash_difference));
  json.Set("fallback_units", result.contrast.arm.adverse_events[kFellBack]);
  json.Set("harm", result.harm.empty() ? Json::Null() : Json(result.harm));
  return json;
}

void AddJudgement(const ArmResult& arm, Json& json) {
  constexpr const char* kAdvice[] = {"ship", "ship_except", "do_not_ship", "not_enough_data"};
  json.Set("verdict", kAdvice[static_cast<int>(arm.judgement.advice)]);
  json.Set("reasons", Json::ArrayOf(arm.judgement.reasons));
  json.Set("caveats", Json::ArrayOf(arm.judgement.caveats));
  Json rules = Json::Array();
  for (const HarmedSegment& exception : arm.judgement.exceptions) {
    Json when = Json::Array(), rule = Json::Object();
    when.Append(ConditionJson(exception.segment));
    rule.Set("when", std::move(when));
    rule.Set("deny", Json::ArrayOf(arm.plan.candidates));
    if (!arm.plan.candidates.empty()) rules.Append(std::move(rule));
  }
  json.Set("rules", std::move(rules));
  json.Set("segments", Json::ArrayOf(arm.segments, SegmentJson));
}

Json ArmJson(const ArmResult& arm, bool is_control) {
  Json json = Json::Object();
  json.Set("name", arm.plan.name);
  json.Set("units", arm.tally.devices);
  json.Set("expected_share", arm.plan.share);
  json.Set("measured_units", arm.tally.samples[kMedian].size);
  json.Set("launches", arm.launches);
  json.Set("runs", arm.runs);
  json.Set("missing_events", arm.tally.missing_events);
  json.Set("gap_units", arm.tally.with_gaps);
  json.Set("unexplained_gap_units", arm.tally.with_unexplained_gaps);
  for (int metric = 0; metric < kMetrics; ++metric) {
    const char* key = kMetricNames[metric].key;
    json.Set(absl::StrCat(key, metric == kMemory ? "_kb" : "_us"),
             std::exp(arm.tally.samples[metric].Mean()));
    json.Set(absl::StrCat(key, "_ratio"), IntervalJson(arm.ratios[metric]));
  }
  for (int event = 0; event < kAdverseEvents; ++event) {
    const char* key = kAdverseEventNames[event].key;
    json.Set(absl::StrCat(key, "_units"), arm.tally.adverse_events[event]);
    json.Set(absl::StrCat(key, "_rate"), arm.rates[event].estimate);
    json.Set(absl::StrCat(key, "_rate_interval"), IntervalJson(arm.rates[event]));
    json.Set(absl::StrCat(key, "_difference"), IntervalJson(arm.differences[event]));
  }
  json.Set("candidates", CountsJson(arm.candidates));
  json.Set("fallback_causes", CountsJson(arm.fallback_causes));
  json.Set("guardrails", CountsJson(arm.guardrails));
  if (!is_control) AddJudgement(arm, json);
  return json;
}

Json ExperimentJson(const Analysis& analysis) {
  Json json = Json::Object(), arms = Json::Array();
  json.Set("key", analysis.trial->key);
  json.Set("sample_ratio_p", analysis.sample_ratio.chi_squared_p);
  json.Set("sample_ratio_sequential_p", analysis.sample_ratio.sequential_p);
  json.Set("sample_ratio_mismatch", IsMismatch(analysis.sample_ratio));
  json.Set("forced_units", analysis.trial->forced_units);
  json.Set("switched_units", analysis.trial->switched_units);
  for (const ArmResult& arm : analysis.arms) arms.Append(ArmJson(arm, &arm == &analysis.arms[0]));
  json.Set("arms", std::move(arms));
  json.Set("warnings", Json::ArrayOf(analysis.warnings));
  return json;
}

Json InputJson(const InputSummary& input) {
  Json json = Json::Object(), lines = Json::Array();
  json.Set("records", input.records);
  json.Set("duplicates", input.duplicates);
  json.Set("skipped_lines", input.skipped);
  for (const BadLine& bad : input.bad_lines) {
    lines.Append(Json::Object({{"file", bad.file}, {"line", bad.line}, {"reason", bad.reason}}));
  }
  json.Set("bad_lines", std::move(lines));
  return json;
}

std::string ComparisonTable(const ArmResult& control, const ArmResult& arm) {
  std::vector<std::vector<std::string>> rows = {
      {"", control.plan.name, arm.plan.name, "change", "95% interval"},
      {"Devices", FormatCount(control.tally.devices), FormatCount(arm.tally.devices)}};
  for (const Metric metric : {kMedian, kTail, kSetUp, kMemory}) {
    const auto value = [&](const ArmResult& of) {
      return FormatValue(metric, std::exp(of.tally.samples[metric].Mean()));
    };
    rows.push_back({kMetricNames[metric].label, value(control), value(arm),
                    FormatRatio(arm.ratios[metric].estimate),
                    FormatRatioRange(arm.ratios[metric])});
  }
  for (const AdverseEvent event : {kCrashed, kFellBack, kLeftArm}) {
    rows.push_back({kAdverseEventNames[event].label, FormatShare(control.rates[event].estimate),
                    FormatShare(arm.rates[event].estimate),
                    FormatPoints(arm.differences[event].estimate),
                    FormatPointsRange(arm.differences[event])});
  }
  return tools::Table(rows);
}

std::string SegmentTable(const ArmResult& arm) {
  constexpr size_t kMostRows = 20;
  std::vector<std::vector<std::string>> rows = {
      {"", "", "devices", "median latency", "corrected interval", "crashes"}};
  for (const SegmentResult* result : SegmentsToShow(arm, kMostRows)) {
    const auto& [treated, control] = result->contrast;
    rows.push_back({result->segment.kind, result->segment.value,
                    FormatCount(treated.devices + control.devices),
                    FormatRatio(result->latency_ratio.estimate),
                    FormatRatioRange(result->latency_ratio),
                    FormatPoints(result->crash_difference.estimate), result->harm});
  }
  return rows.size() > 1 ? absl::StrCat("\n", tools::Table(rows)) : "";
}

std::string ExperimentText(const Analysis& analysis) {
  std::string text = absl::StrFormat(
      "Experiment %s: %s, whose split %s the weights (p = %.2g)\n", Printable(analysis.trial->key),
      tools::Counted(static_cast<int64_t>(analysis.trial->devices.size()), "device"),
      IsMismatch(analysis.sample_ratio) ? "DOES NOT FIT" : "fits",
      analysis.sample_ratio.chi_squared_p);
  for (size_t index = 1; index < analysis.arms.size(); ++index) {
    const ArmResult& arm = analysis.arms[index];
    absl::StrAppend(&text, "\n", Printable(arm.plan.name), ": ", AdviceLabel(arm.judgement.advice),
                    "\n");
    for (const std::string& reason : arm.judgement.reasons) {
      absl::StrAppend(&text, "  ", Printable(reason), "\n");
    }
    for (const std::string& caveat : arm.judgement.caveats)
      absl::StrAppend(&text, "  ", caveat, "\n");
    if (!arm.rules.empty()) absl::StrAppend(&text, "\nFor the policy:\n", arm.rules, "\n");
    absl::StrAppend(&text, "\n", ComparisonTable(analysis.arms.front(), arm), SegmentTable(arm));
  }
  if (!analysis.warnings.empty()) text += '\n';
  for (const std::string& warning : analysis.warnings) {
    absl::StrAppend(&text, "Note: ", Printable(warning), "\n");
  }
  return text;
}

}  // namespace

std::string DescribeInput(const InputSummary& input) {
  const auto counted = [](int64_t count, const char* noun) {
    return absl::StrCat(FormatCount(count), " ", noun, count == 1 ? "" : "s");
  };
  return absl::StrCat(counted(input.records, "record"), " read; ",
                      counted(input.duplicates, "duplicate"), " ignored; ",
                      counted(input.skipped, "bad line"), " skipped.");
}

std::string RenderText(const Report& report) {
  std::string text = report.experiments.empty() ? "No experiment has any events yet.\n" : "";
  for (const Analysis& analysis : report.experiments) text += ExperimentText(analysis) + "\n";
  return absl::StrCat(text, DescribeInput(report.input), "\n");
}

std::string RenderJson(const Report& report) {
  return Json::Object({{"experiments", Json::ArrayOf(report.experiments, ExperimentJson)},
                       {"input", InputJson(report.input)}})
      .ToString();
}

}  // namespace gearbox::report
