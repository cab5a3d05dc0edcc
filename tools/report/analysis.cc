#include "tools/report/analysis.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "tools/report/wording.h"
#include "tools/text.h"

namespace gearbox::report {
namespace {

using tools::Counted;

constexpr int64_t kLeastToShow = 5;

int64_t Devices(const Contrast& contrast) {
  return contrast.arm.devices + contrast.control.devices;
}

SegmentResult ResultOf(const Group& group, const Contrast& contrast, double alpha,
                       const HarmTests& tests, const std::optional<Harm>& harm) {
  return {group,
          contrast,
          Ratio(contrast.effects[kMedian], alpha),
          RateDifference(contrast.arm.Of(kCrashed), contrast.control.Of(kCrashed), alpha),
          harm ? tests.Name(*harm) : "",
          harm ? tests.Describe(*harm, contrast) : ""};
}

void AddSegments(const Breakdown& breakdown, const HarmTests& tests, ArmResult& result) {
  const std::vector<Exception>& exceptions = result.judgement.exceptions;
  for (const Exception& exception : exceptions) {
    if (exception.group.when.front().values.size() == 1) continue;
    result.models[exception.model].segments.push_back(
        ResultOf(exception.group, exception.contrast, exception.alpha, tests, exception.harm));
  }
  for (const Segment& segment : breakdown.segments()) {
    ModelResult& model = result.models[segment.model];
    model.segments_tested += !segment.is_repeat;
    const Group& group = breakdown.group(segment.group);
    const Contrast contrast = breakdown.Of(segment);
    const double alpha = LevelOf(segment, tests, SegmentsAlpha(tests.trial()));
    std::optional<Harm> harm = tests.Clearest(contrast, Levels::All(alpha)).harm;
    // Harm may show only once another segment is set aside.
    for (const Exception& exception : exceptions) {
      if (exception.model == segment.model && exception.group.when == group.when) {
        harm = exception.harm;
      }
    }
    if (!harm && std::min(contrast.arm.devices, contrast.control.devices) < kLeastToShow) continue;
    model.segments.push_back(ResultOf(group, contrast, alpha, tests, harm));
  }
}

void CompareWithControl(const Trial& trial, int arm, const Criteria& criteria, ArmResult& result) {
  if (arm > 0) {
    result.judgement = Judge(trial, arm, criteria);
    result.more_devices = MoreDevicesNeeded(trial, result.judgement, criteria);
  }
  const Breakdown breakdown(trial, arm, {criteria.adjusts_for_hardware});
  for (int model = 0; model < static_cast<int>(trial.models.size()); ++model) {
    ModelResult& own = result.models.emplace_back();
    own.contrast = breakdown.Total(model);
    if (arm == 0) own.contrast.control = own.contrast.arm;
    if (arm > 0) own.days = ByDay(trial, breakdown.members(model));
  }
  if (arm > 0) AddSegments(breakdown, HarmTests(trial, criteria), result);
}

void AddDevice(const DeviceSummary& device, ArmResult& arm) {
  ++arm.devices;
  arm.launches += device.launches;
  arm.runs += device.runs;
  arm.without_runs += device.runs == 0;
  arm.missing_events += device.missing_events;
  arm.with_gaps += device.missing_events > 0;
  arm.with_unexplained_gaps += device.has_unexplained_gap;
  for (int incident = 0; incident < kIncidents; ++incident) {
    arm.incidents[incident] +=
        std::any_of(device.models.begin(), device.models.end(),
                    [&](const Figures& figures) { return figures.incidents[incident]; });
  }
  const auto count = [](std::map<std::string, int64_t>& counts, std::string_view name) {
    if (!name.empty()) ++counts[std::string(name)];
  };
  count(arm.candidates, device.candidate);
  count(arm.fallback_causes, device.fallback_cause);
  count(arm.withheld_causes, device.withheld);
  count(arm.guardrails, device.guardrail);
}

void WarnOfMetrics(const Analysis& analysis, std::vector<std::string>& warnings) {
  const std::vector<LoggedMetric>& metrics = analysis.trial->metrics;
  for (const auto& margin : analysis.criteria.margins) {
    const auto is_it = [&](const LoggedMetric& metric) { return metric.name == margin.first; };
    if (margin.first == experiments::kLatency ||
        std::any_of(metrics.begin(), metrics.end(), is_it)) {
      continue;
    }
    warnings.push_back(
        absl::StrCat("No device logged \"", margin.first, "\", so its margin has no effect."));
  }
  for (size_t metric = 0; metric < metrics.size(); ++metric) {
    for (const ArmResult& arm : analysis.arms) {
      const auto has_it = [&](const ModelResult& model) {
        return model.contrast.arm.samples[kCosts + metric].size > 0;
      };
      if (arm.devices == 0 || std::any_of(arm.models.begin(), arm.models.end(), has_it)) continue;
      warnings.push_back(absl::StrCat("In \"", arm.plan.name, "\", no device logged ",
                                      metrics[metric].name, ", so it cannot be compared."));
    }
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
  warn_if(trial.models.size() > 1, "The devices ran ", trial.models.size(),
          " models, which are compared one by one.");
  for (const Model& model : trial.models) {
    warn_if(model.files > 1, "The runs of ", model.files, " model files are taken together",
            trial.models.size() > 1 ? " as " + model.name : "",
            ", since the arms did not share them.",
            model.is_mixed ? " They may be different models. Give each model a model_name that is "
                             "the same in all arms, or use --from to leave out older files."
                           : "");
  }
  warn_if(std::any_of(trial.models.begin(), trial.models.end(),
                      [](const Model& model) { return model.assumes_exact_control; }),
          "The guard checked too few of the control's devices, so their disagreement with the CPU "
          "is taken as 0.");
  warn_if(trial.metrics_left_out > 0, "Left out, as there are too many: the rarest ",
          Counted(trial.metrics_left_out, "metric"), ".");
  warn_if(trial.dimensions_left_out > 0, "Left out, as there are too many: the rarest ",
          Counted(trial.dimensions_left_out, "dimension"), ".");
  WarnOfMetrics(analysis, warnings);
  for (const ArmResult& arm : analysis.arms) {
    const int64_t unexplained = arm.with_unexplained_gaps;
    warn_if(arm.with_gaps > 0, "In \"", arm.plan.name, "\", gaps in the logs of ",
            Counted(arm.with_gaps, "device"), " leave ", Counted(arm.missing_events, "event"),
            " missing. ",
            unexplained == 0
                ? "Full logs dropped them, and kept the crashes and guardrail events."
                : absl::StrCat("On ", Counted(unexplained, "device"), " they may hide a crash."));
    const int64_t unmeasured = arm.without_runs;
    warn_if(unmeasured > 0, "In \"", arm.plan.name, "\", ", Counted(unmeasured, "device"),
            " finished no run. The rates count them, but the latencies cannot.");
  }
  return warnings;
}

}  // namespace

Analysis Analyse(const Trial& trial, const Criteria& criteria) {
  Analysis analysis = {&trial, criteria, CheckSampleRatio(trial)};
  std::vector<ArmResult>& arms = analysis.arms;
  for (const ArmPlan& plan : trial.arms) arms.push_back({plan});
  for (const DeviceSummary& device : trial.devices) AddDevice(device, arms[device.arm]);
  for (int arm = 0; arm < static_cast<int>(arms.size()); ++arm) {
    CompareWithControl(trial, arm, criteria, arms[arm]);
  }
  if (arms.size() > 1) arms[0].judgement.deciding_model = arms[1].judgement.deciding_model;
  analysis.warnings = Warnings(analysis);
  return analysis;
}

std::vector<const SegmentResult*> SegmentsToShow(const ModelResult& model, size_t limit) {
  std::vector<const SegmentResult*> ranked, shown;
  for (const SegmentResult& segment : model.segments) ranked.push_back(&segment);
  const auto rank = [](const SegmentResult* of) {
    return std::pair(!of->harm.empty(), Devices(of->contrast));
  };
  std::stable_sort(ranked.begin(), ranked.end(), [&](auto a, auto b) { return rank(b) < rank(a); });
  std::map<std::string_view, size_t> counts;
  for (const SegmentResult* segment : ranked) {
    if (++counts[segment->group.heading] <= limit) shown.push_back(segment);
  }
  std::sort(shown.begin(), shown.end());
  return shown;
}

std::vector<int> ModelsToShow(const ArmResult& arm, size_t limit) {
  std::vector<int> shown(arm.models.size());
  std::iota(shown.begin(), shown.end(), 0);
  const auto rank = [&](int model) {
    return std::pair(model == arm.judgement.deciding_model, Devices(arm.models[model].contrast));
  };
  std::stable_sort(shown.begin(), shown.end(), [&](int a, int b) { return rank(b) < rank(a); });
  shown.resize(std::min(shown.size(), limit));
  return shown;
}

std::string DescribeNeed(const ArmResult& arm) {
  if (!arm.more_devices) return "";
  return absl::StrCat("If the figures stay as they are, a verdict takes about ",
                      FormatCount(*arm.more_devices), " more device",
                      *arm.more_devices == 1 ? "" : "s", " in the experiment.");
}

const char* AdviceLabel(Advice advice) {
  constexpr const char* kLabels[] = {"Ship", "Ship, except on some devices", "Do not ship",
                                     "Not enough data"};
  return kLabels[static_cast<int>(advice)];
}

}  // namespace gearbox::report
