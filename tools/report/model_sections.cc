#include "tools/report/model_sections.h"

#include <algorithm>
#include <cmath>

#include "tools/report/comparison.h"
#include "tools/report/markup.h"
#include "tools/report/series_chart.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

using absl::StrAppend;
using absl::StrCat;

constexpr size_t kMostUnderAHeading = 16;
constexpr int kLongestSeries = 120;

std::string WithModel(const Trial& trial, int model) {
  return trial.models.size() > 1 ? StrCat(" with model ", Name(trial.models[model].name)) : "";
}

std::string Quoted(const ArmResult& arm) { return StrCat("“", Name(arm.plan.name), "”"); }

std::string IntervalRow(std::string_view label, const Axis& axis, const Interval& interval,
                        const std::string& change, const std::string& range,
                        std::string_view kind = "") {
  return Row(label, IntervalChart(axis, interval, StrCat(change, ", ", range)),
             Captioned(StrCat("<b>", change, "</b>"), range), kind);
}

// Lines that share an axis.
std::string LineRows(const std::vector<Line>& lines) {
  std::vector<Interval> intervals;
  for (const Line& line : lines) intervals.push_back(line.interval);
  const Line::Kind kind = lines.front().kind;
  Axis axis = kind == Line::Kind::kRate     ? DifferenceAxis(intervals)
              : kind == Line::Kind::kMetric ? AmountAxis(intervals.front())
                                            : RatioAxis(intervals);
  axis.higher_is_better = lines.front().higher_is_better;
  std::string html;
  for (const Line& line : lines) {
    const char* direction = kind != Line::Kind::kMetric ? ""
                            : line.higher_is_better     ? " · higher is better"
                                                        : " · lower is better";
    html += IntervalRow(
        Captioned(Name(line.label), StrCat(line.control, " → ", line.arm, direction,
                                           line.excuse.empty() ? "" : " · ", line.excuse)),
        axis, line.interval, line.change, line.range, line.excuse.empty() ? "" : "excused");
  }
  return html + ScaleRow(axis);
}

std::string Changes(const Analysis& analysis, const ArmResult& arm, const Comparison& comparison) {
  // Set-up often changes many times over, so it does not share an axis with latency.
  constexpr std::pair<Line::Kind, const char*> kParts[] = {
      {Line::Kind::kSpeed, "Speed"},
      {Line::Kind::kMetric, "Metrics"},
      {Line::Kind::kRate, "Share of devices, in points"},
      {Line::Kind::kOtherCost, "Other costs"}};
  std::string html;
  for (const auto& [kind, title] : kParts) {
    std::vector<Line> lines;
    for (const Line& line : comparison.lines) {
      if (line.kind == kind) lines.push_back(line);
    }
    if (lines.empty()) continue;
    StrAppend(&html, "<h3>", title, "</h3>");
    if (kind != Line::Kind::kMetric) {
      html += LineRows(lines);
      continue;
    }
    for (const Line& line : lines) html += LineRows({line});
  }
  const Contrast& contrast = *comparison.contrast;
  return Section(
      StrCat("What ", Quoted(arm), " changes", WithModel(*analysis.trial, comparison.model),
             comparison.is_of_rest ? ", on the other " : ", over all ",
             FormatCount(contrast.arm.devices + contrast.control.devices), " devices"),
      StrCat(comparison.is_of_rest ? "Without those that the verdict names. " : "",
             analysis.criteria.adjusts_for_hardware
                 ? "Both arms' figures are for the same mix of hardware. "
                 : "",
             "Each line is a 95% interval that holds however often you look; a filled dot marks a "
             "clear change. Left is better, unless a metric says otherwise."),
      html);
}

std::string Series(const Analysis& analysis, const ArmResult& arm, int model) {
  const ModelResult& result = arm.models[model];
  const std::vector<DayResult> days = MainDays(result.days, kLongestSeries);
  if (days.size() < 2) return "";
  const double overall = std::exp(result.contrast.effects[kMedian].difference());
  const size_t hidden = result.days.size() - days.size();
  return Section(
      StrCat(Quoted(arm), WithModel(*analysis.trial, model), ", day by day"),
      StrCat("Each day has a 95% interval, which is cut off at the edges. It has only its own "
             "runs, so the days need not average to the dashed line, which "
             "is the ",
             FormatRatio(overall),
             " over all devices and days. Days are in UTC, by the devices' clocks",
             hidden > 0 ? StrCat("; not shown are ", hidden, " outlying ones.") : "."),
      StrCat("<h3>Median latency, against the control</h3>", RatiosByDay(days, overall),
             "<h3>Active devices</h3>", CountsByDay(days, &Count::size, "active"),
             "<h3>Devices that crashed</h3>", CountsByDay(days, &Count::hits, "crashed"),
             "<p class=\"legend\"><span class=\"control\">", Name(analysis.arms.front().plan.name),
             "</span><span>", Name(arm.plan.name), "</span></p>"));
}

std::string SegmentLabel(const SegmentResult& result) {
  const auto& [arm, control, effects] = result.contrast;
  std::string caption = StrCat(FormatCount(arm.devices + control.devices), " devices");
  if (arm.incidents[kCrashed] + control.incidents[kCrashed] > 0) {
    StrAppend(&caption, " · crashed ", FormatCount(control.incidents[kCrashed]), " → ",
              FormatCount(arm.incidents[kCrashed]));
  }
  if (arm.incidents[kWithheld] > 0) {
    StrAppend(&caption, " · withheld from ", FormatCount(arm.incidents[kWithheld]));
  }
  std::string label = Captioned(Name(result.group.name), caption);
  if (!result.harm.empty()) {
    StrAppend(&label, "<small class=\"flag\">▲ It ", Escape(result.finding), "</small>");
  }
  return label;
}

// A heading with no harm under it starts folded, unless it is the first.
std::string Groups(const Analysis& analysis, const ArmResult& arm, int model) {
  const ModelResult& result = arm.models[model];
  const std::vector<const SegmentResult*> shown = SegmentsToShow(result, kMostUnderAHeading);
  if (shown.empty()) return "";
  std::vector<Interval> ratios;
  for (const SegmentResult* segment : shown) ratios.push_back(segment->latency_ratio);
  const Axis axis = RatioAxis(ratios);
  std::string html;
  for (size_t first = 0, end = 0; first < shown.size(); first = end) {
    const std::string& heading = shown[first]->group.heading;
    std::string rows;
    bool is_open = first == 0 || shown[first]->group.kind >= GroupKind::kOs;
    for (; end < shown.size() && shown[end]->group.heading == heading; ++end) {
      const Interval& ratio = shown[end]->latency_ratio;
      rows += IntervalRow(SegmentLabel(*shown[end]), axis, ratio, FormatRatio(ratio.estimate),
                          FormatRatioRange(ratio));
      is_open |= !shown[end]->harm.empty();
    }
    StrAppend(&html, is_open ? "<details open>" : "<details>", "<summary><h3>", Name(heading),
              "</h3></summary>", rows, ScaleRow(axis), "</details>");
  }
  return Section(
      StrCat("Median latency of ", Quoted(arm), WithModel(*analysis.trial, model), ", by group"),
      StrCat(
          "Against the control in the same group. The intervals are widened for testing ",
          result.segments_tested,
          " groups at once, and the smallest are not shown. Groups overlap, so one may be marked "
          "for harm that lies in a part of it: the verdict names that part."),
      html);
}

std::string Distribution(const Analysis& analysis, int model, Cost cost) {
  std::vector<std::vector<double>> values(analysis.arms.size());
  std::vector<double> all;
  for (const DeviceSummary& device : analysis.trial->devices) {
    for (const Figures& figures : device.models) {
      if (figures.model != model || std::isnan(figures[cost])) continue;
      values[device.arm].push_back(all.emplace_back(std::exp(figures[cost])));
    }
  }
  if (all.empty()) return "";
  // The rarest values go in the end bars, rather than stretch the axis.
  std::sort(all.begin(), all.end());
  const size_t outliers = all.size() / 1000;
  const Axis axis = TimeAxis(all[outliers], all[all.size() - 1 - outliers]);
  const int bins = std::clamp(static_cast<int>(2 * std::sqrt(all.size())), 24, 56);
  double tallest = 0;
  for (std::vector<double>& arm : values) {
    arm = BinShares(axis, arm, bins);
    tallest = std::max(tallest, *std::max_element(arm.begin(), arm.end()));
  }
  std::string html = StrCat("<h3>", kCostNames[cost].label, "</h3>");
  for (size_t index = 0; index < values.size(); ++index) {
    const ArmResult& arm = analysis.arms[index];
    const Sample& sample = arm.models[model].contrast.arm.samples[cost];
    const std::string typical = FormatValue(cost, std::exp(sample.Mean()));
    const std::string count = StrCat(FormatCount(sample.size), " devices");
    html += Row(Captioned(Name(arm.plan.name), count),
                Histogram(axis, values[index], tallest, std::exp(sample.Mean()),
                          StrCat(arm.plan.name, ": ", count, ", typically ", typical)),
                StrCat("<b>", typical, "</b>"), index == 0 ? "control" : "");
  }
  return html + ScaleRow(axis);
}

}  // namespace

std::string ModelSections(const Analysis& analysis, const ArmResult& arm, int model) {
  std::string html;
  for (const Comparison& comparison : ComparisonsOf(analysis, arm, model)) {
    // Those that the verdict speaks of come first.
    html.insert(0, Changes(analysis, arm, comparison));
  }
  return StrCat(html, Series(analysis, arm, model), Groups(analysis, arm, model));
}

std::string Distributions(const Analysis& analysis, int model) {
  std::string html;
  for (const Cost cost : {kMedian, kTail, kSetUp}) html += Distribution(analysis, model, cost);
  if (html.empty()) return "";
  return Section(
      StrCat("How the devices spread", WithModel(*analysis.trial, model)),
      StrCat(
          "Each device counts once, however often it ran. The dashed line is the geometric mean",
          analysis.criteria.adjusts_for_hardware
              ? " over each arm's own hardware, so it may differ from the adjusted figures above."
              : ", which the ratios compare."),
      html);
}

}  // namespace gearbox::report
