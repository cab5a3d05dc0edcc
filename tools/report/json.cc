// The report for programs.

#include "base/json.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "tools/report/render.h"
#include "tools/report/rules.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

constexpr Interval kSameRatio = {1, 1, 1};

Json IntervalJson(const Interval& interval) {
  return Json::Object(
      {{"estimate", interval.estimate}, {"low", interval.low}, {"high", interval.high}});
}

Json CountsJson(const std::map<std::string, int64_t>& counts) {
  Json json = Json::Object();
  for (const auto& [name, count] : counts) json.Set(name, count);
  return json;
}

// `control` is null for the control itself.
void AddRate(Incident incident, Count count, const Count* control, Json& json) {
  const char* key = kIncidentNames[incident].key;
  json.Set(absl::StrCat(key, "_units"), count.hits);
  json.Set(absl::StrCat(key, "_rate"), Share(count));
  json.Set(absl::StrCat(key, "_rate_interval"), IntervalJson(Rate(count, kAlpha)));
  json.Set(absl::StrCat(key, "_difference"),
           IntervalJson(control != nullptr ? RateDifference(count, *control, kAlpha) : Interval{}));
}

Json DayJson(const DayResult& day) {
  return Json::Object({{"date", FormatDay(day.day)},
                       {"units", day.arm.size},
                       {"control_units", day.control.size},
                       {"crash_units", day.arm.hits},
                       {"control_crash_units", day.control.hits},
                       {"latency_ratio", IntervalJson(Ratio(day.median, kAlpha))}});
}

Json SegmentJson(const SegmentResult& result) {
  const Group& group = result.group;
  const auto& [arm, control, effects] = result.contrast;
  Json json = ConditionJson(group.when.back());
  json.Set("group", group.heading);
  json.Set("name", group.name);
  json.Set("when", Json::ArrayOf(group.when, ConditionJson));
  json.Set("units", arm.devices);
  json.Set("control_units", control.devices);
  json.Set("latency_ratio", IntervalJson(result.latency_ratio));
  json.Set("crash_difference", IntervalJson(result.crash_difference));
  json.Set("fallback_units", arm.incidents[kFellBack]);
  json.Set("withheld_units", arm.incidents[kWithheld]);
  json.Set("harm", result.harm.empty() ? Json::Null() : Json(result.harm));
  return json;
}

class ArmWriter {
 public:
  ArmWriter(const Analysis& analysis, const ArmResult& arm)
      : trial_(*analysis.trial),
        arm_(arm),
        control_(analysis.arms.front()),
        is_control_(&arm == &control_) {}

  Json Write() const {
    Json json = Json::Object({{"name", arm_.plan.name},
                              {"units", arm_.devices},
                              {"expected_share", arm_.plan.share},
                              {"measured_units", arm_.devices - arm_.without_runs},
                              {"launches", arm_.launches},
                              {"runs", arm_.runs},
                              {"missing_events", arm_.missing_events},
                              {"gap_units", arm_.with_gaps},
                              {"unexplained_gap_units", arm_.with_unexplained_gaps},
                              {"model", trial_.models[arm_.judgement.deciding_model].name}});
    AddMeans(arm_.deciding().contrast, json);
    for (const Incident incident : {kFellBack, kCrashed, kLeftArm, kWithheld}) {
      const Count of_control = control_.Of(incident);
      AddRate(incident, arm_.Of(incident), is_control_ ? nullptr : &of_control, json);
    }
    json.Set("candidates", CountsJson(arm_.candidates));
    json.Set("fallback_causes", CountsJson(arm_.fallback_causes));
    json.Set("withheld_causes", CountsJson(arm_.withheld_causes));
    json.Set("guardrails", CountsJson(arm_.guardrails));
    if (!is_control_) AddJudgement(json);
    AddBreakdowns(arm_.deciding(), json);
    Json models = Json::Array();
    for (size_t model = 0; model < trial_.models.size(); ++model) models.Append(ModelJson(model));
    json.Set("models", std::move(models));
    return json;
  }

 private:
  void AddMeans(const Contrast& contrast, Json& json) const {
    for (const Cost cost : {kMedian, kTail, kSetUp, kMemory}) {
      const char* key = kCostNames[cost].key;
      json.Set(absl::StrCat(key, cost == kMemory ? "_kb" : "_us"),
               std::exp(contrast.arm.samples[cost].Mean()));
      json.Set(absl::StrCat(key, "_ratio"),
               IntervalJson(is_control_ ? kSameRatio : Ratio(contrast.effects[cost], kAlpha)));
    }
    Json metrics = Json::Array();
    for (size_t figure = kCosts; figure < trial_.figures(); ++figure) {
      const LoggedMetric& metric = trial_.metrics[figure - kCosts];
      const Interval difference =
          is_control_ ? Interval{} : Difference(contrast.effects[figure], kAlpha);
      metrics.Append(Json::Object({{"name", metric.name},
                                   {"better", metric.higher_is_better ? "higher" : "lower"},
                                   {"per_device", metric.is_total ? "total" : "mean"},
                                   {"units", contrast.arm.samples[figure].size},
                                   {"mean", contrast.arm.samples[figure].Mean()},
                                   {"difference", IntervalJson(difference)}}));
    }
    json.Set("metrics", std::move(metrics));
  }

  void AddBreakdowns(const ModelResult& model, Json& json) const {
    if (is_control_) return;
    json.Set("segments", Json::ArrayOf(model.segments, SegmentJson));
    json.Set("days", Json::ArrayOf(model.days, DayJson));
  }

  Json ContrastJson(const Contrast& contrast) const {
    Json json = Json::Object(
        {{"units", contrast.arm.devices}, {"measured_units", contrast.arm.samples[kMedian].size}});
    AddMeans(contrast, json);
    for (const Incident incident : {kFellBack, kCrashed, kLeftArm, kWithheld}) {
      const Count of_control = contrast.control.Of(incident);
      AddRate(incident, contrast.arm.Of(incident), is_control_ ? nullptr : &of_control, json);
    }
    return json;
  }

  Json ModelJson(size_t model) const {
    Json json = ContrastJson(arm_.models[model].contrast);
    json.Set("name", trial_.models[model].name);
    json.Set("fingerprint", trial_.models[model].fingerprint);
    if (!arm_.judgement.exceptions.empty()) {
      json.Set("rest", ContrastJson(arm_.judgement.rest[model]));
    }
    // With one model, these would only repeat the arm's.
    if (trial_.models.size() > 1) AddBreakdowns(arm_.models[model], json);
    return json;
  }

  void AddJudgement(Json& json) const {
    constexpr const char* kAdvice[] = {"ship", "ship_except", "do_not_ship", "not_enough_data"};
    json.Set("verdict", kAdvice[static_cast<int>(arm_.judgement.advice)]);
    json.Set("reasons", Json::ArrayOf(arm_.judgement.reasons));
    json.Set("caveats", Json::ArrayOf(arm_.judgement.caveats));
    json.Set("more_units_needed", arm_.more_devices ? Json(*arm_.more_devices) : Json::Null());
    const Rules rules = RulesFor(arm_, control_.plan);
    json.Set("rules", Json::ArrayOf(rules.of_candidates));
    json.Set("model_rules", Json::ArrayOf(rules.of_models));
  }

  const Trial& trial_;
  const ArmResult& arm_;
  const ArmResult& control_;
  const bool is_control_;
};

Json ExperimentJson(const Analysis& analysis) {
  Json json = Json::Object(), arms = Json::Array();
  json.Set("key", analysis.trial->key);
  json.Set("sample_ratio_p", analysis.sample_ratio.chi_squared_p);
  json.Set("sample_ratio_sequential_p", analysis.sample_ratio.sequential_p);
  json.Set("sample_ratio_mismatch", IsMismatch(analysis.sample_ratio));
  json.Set("forced_units", analysis.trial->forced_units);
  json.Set("switched_units", analysis.trial->switched_units);
  for (const ArmResult& arm : analysis.arms) arms.Append(ArmWriter(analysis, arm).Write());
  json.Set("arms", std::move(arms));
  json.Set("warnings", Json::ArrayOf(analysis.warnings));
  return json;
}

Json InputJson(const InputSummary& input) {
  Json json = Json::Object(), lines = Json::Array();
  json.Set("records", input.records);
  json.Set("duplicates", input.duplicates);
  json.Set("outside_dates", input.outside_period);
  json.Set("skipped_lines", input.skipped);
  for (const BadLine& bad : input.bad_lines) {
    lines.Append(Json::Object({{"file", bad.file}, {"line", bad.line}, {"reason", bad.reason}}));
  }
  json.Set("bad_lines", std::move(lines));
  return json;
}

}  // namespace

std::string RenderJson(const Report& report) {
  return Json::Object({{"experiments", Json::ArrayOf(report.experiments, ExperimentJson)},
                       {"input", InputJson(report.input)},
                       {"changes", Json::ArrayOf(report.changes)}})
      .ToString();
}

}  // namespace gearbox::report
