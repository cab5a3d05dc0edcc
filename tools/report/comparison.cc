#include "tools/report/comparison.h"

#include <cmath>

#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

std::vector<Line> LinesOf(const Analysis& analysis, const Contrast& contrast) {
  const Trial& trial = *analysis.trial;
  const HarmTests tests(trial, analysis.criteria);
  const auto excuse = [&](size_t figure) {
    const Interval worsening = Difference(tests.Worsening(figure, contrast), kAlpha);
    return worsening.low > 0 && worsening.estimate <= tests.Allowance(figure, contrast)
               ? "within its margin"
               : "";
  };
  std::vector<Line> lines;
  for (const Cost cost : {kMedian, kTail, kSetUp, kMemory}) {
    const Effect& effect = contrast.effects[cost];
    const Interval ratio = Ratio(effect, kAlpha);
    lines.push_back({cost <= kTail ? Line::Kind::kSpeed : Line::Kind::kOtherCost,
                     kCostNames[cost].label, false, ratio,
                     FormatValue(cost, std::exp(effect.control)),
                     FormatValue(cost, std::exp(effect.arm)), FormatRatio(ratio.estimate),
                     FormatRatioRange(ratio), cost <= kTail ? excuse(cost) : ""});
  }
  for (size_t figure = kCosts; figure < trial.figures(); ++figure) {
    if (contrast.arm.samples[figure].size + contrast.control.samples[figure].size == 0) continue;
    const LoggedMetric& metric = trial.metrics[figure - kCosts];
    const Interval difference = Difference(contrast.effects[figure], kAlpha);
    const auto [control, arm] = FormatAmounts(contrast.effects[figure]);
    lines.push_back(
        {Line::Kind::kMetric, metric.is_built_in() ? "Disagreement with the CPU" : metric.name,
         metric.higher_is_better, difference, control, arm, FormatSignedAmount(difference.estimate),
         FormatAmountRange(difference), excuse(figure)});
  }
  for (const Incident incident : {kCrashed, kFellBack, kLeftArm, kWithheld}) {
    const Count arm = contrast.arm.Of(incident), control = contrast.control.Of(incident);
    if (incident == kWithheld && arm.hits + control.hits == 0) continue;
    const Interval difference = RateDifference(arm, control, kAlpha);
    lines.push_back({Line::Kind::kRate, kIncidentNames[incident].label, false, difference,
                     FormatShare(Share(control)), FormatShare(Share(arm)),
                     FormatPoints(difference.estimate), FormatPointsRange(difference),
                     incident == kWithheld ? "on purpose" : ""});
  }
  return lines;
}

}  // namespace

std::vector<Comparison> ComparisonsOf(const Analysis& analysis, const ArmResult& arm, int model) {
  const Contrast& all = arm.models[model].contrast;
  std::vector<Comparison> comparisons = {{model, false, &all, LinesOf(analysis, all)}};
  if (!arm.judgement.exceptions.empty()) {
    const Contrast& rest = arm.judgement.rest[model];
    comparisons.push_back({model, true, &rest, LinesOf(analysis, rest)});
  }
  return comparisons;
}

}  // namespace gearbox::report
