// Everything from a log passes through Escape, or through Name, which calls it.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/version.h"
#include "tools/report/charts.h"
#include "tools/report/render.h"
#include "tools/report/style.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

using absl::StrAppend;
using absl::StrCat;

constexpr size_t kMostSegments = 40;

// Isolated, so that right-to-left text cannot reorder its neighbours.
std::string Name(std::string_view text) { return StrCat("<bdi>", Escape(text), "</bdi>"); }

std::string Section(std::string_view title, std::string_view explanation, std::string_view body) {
  return StrCat("<section><h2>", title, "</h2><p class=\"quiet\">", explanation, "</p>\n", body,
                "</section>\n");
}

std::string Captioned(std::string_view main, std::string_view caption) {
  return StrCat(main, "<small>", caption, "</small>");
}

std::string Row(std::string_view label, std::string_view chart, std::string_view value,
                std::string_view kind = "") {
  return StrCat("<div class=\"row ", kind, "\"><div class=\"label\">", label, "</div>", chart,
                "<div class=\"value\">", value, "</div></div>\n");
}

std::string Scale(const Axis& axis) { return Row("", AxisLabels(axis), "", "scale"); }

std::string IntervalRow(std::string_view label, const Axis& axis, const Interval& interval) {
  const bool is_ratio = axis.logarithmic;
  const std::string estimate = (is_ratio ? FormatRatio : FormatPoints)(interval.estimate);
  const std::string range = (is_ratio ? FormatRatioRange : FormatPointsRange)(interval);
  return Row(label, IntervalChart(axis, interval, StrCat(estimate, ", ", range)),
             Captioned(StrCat("<b>", estimate, "</b>"), range));
}

double Typical(const ArmResult& arm, Metric metric) {
  return std::exp(arm.tally.samples[metric].Mean());
}

std::string Verdict(const ArmResult& arm, const ArmResult& control) {
  constexpr const char* kKinds[] = {"ship", "except", "stop", "wait"};
  std::string html =
      StrCat("<section class=\"verdict ", kKinds[static_cast<int>(arm.judgement.advice)],
             "\"><p class=\"eyebrow\">", Name(arm.plan.name), " against ", Name(control.plan.name),
             "</p><h2>", AdviceLabel(arm.judgement.advice), "</h2>");
  html += "<ul>";
  for (const std::string& reason : arm.judgement.reasons) {
    StrAppend(&html, "<li>", Escape(reason), "</li>");
  }
  html += "</ul>";
  if (!arm.rules.empty()) {
    html += "<p class=\"quiet\">Add to the policy, to keep it off those devices:</p><pre>";
    for (const std::string_view line : absl::StrSplit(arm.rules, '\n')) {
      StrAppend(&html, Escape(line), "\n");
    }
    html += "</pre>";
  }
  if (!arm.judgement.caveats.empty()) {
    StrAppend(&html, "<p class=\"quiet\">", Escape(absl::StrJoin(arm.judgement.caveats, " ")),
              "</p>");
  }
  return html + "</section>\n";
}

std::string Comparison(const ArmResult& arm, const ArmResult& control) {
  const auto label = [](const char* name, const std::string& before, const std::string& after) {
    return Captioned(name, StrCat(before, " → ", after));
  };
  std::string html;
  // Set-up often changes many times over, so it does not share an axis with latency.
  const auto add_ratios = [&](const char* title, Metric first, Metric second) {
    const Axis axis = RatioAxis({arm.ratios[first], arm.ratios[second]});
    StrAppend(&html, "<h3>", title, "</h3>");
    for (const Metric metric : {first, second}) {
      html += IntervalRow(
          label(kMetricNames[metric].label, FormatValue(metric, Typical(control, metric)),
                FormatValue(metric, Typical(arm, metric))),
          axis, arm.ratios[metric]);
    }
    html += Scale(axis);
  };
  add_ratios("Speed", kMedian, kTail);
  add_ratios("Other costs", kSetUp, kMemory);
  html += "<h3>Share of devices</h3>";
  const Axis differences = DifferenceAxis({arm.differences.begin(), arm.differences.end()});
  for (const AdverseEvent event : {kCrashed, kFellBack, kLeftArm}) {
    html += IntervalRow(
        label(kAdverseEventNames[event].label, FormatShare(control.rates[event].estimate),
              FormatShare(arm.rates[event].estimate)),
        differences, arm.differences[event]);
  }
  return Section(StrCat("What “", Name(arm.plan.name), "” changes, over all devices"),
                 "Left is better. Each line is a 95% interval that holds however often you look; "
                 "a filled dot marks a clear change.",
                 html + Scale(differences));
}

std::string SegmentLabel(const SegmentResult& result) {
  const auto& [arm, control] = result.contrast;
  std::string caption = StrCat(FormatCount(arm.devices + control.devices), " devices");
  if (arm.adverse_events[kCrashed] + control.adverse_events[kCrashed] > 0) {
    StrAppend(&caption, " · crashed ", FormatCount(control.adverse_events[kCrashed]), " → ",
              FormatCount(arm.adverse_events[kCrashed]));
  }
  std::string label = Captioned(Name(result.segment.value), caption);
  if (!result.harm.empty())
    StrAppend(&label, "<small class=\"flag\">▲ It ", result.harm, "</small>");
  return label;
}

std::string Hardware(const ArmResult& arm) {
  const std::vector<const SegmentResult*> shown = SegmentsToShow(arm, kMostSegments);
  if (shown.empty()) return "";
  std::vector<Interval> ratios;
  for (const SegmentResult* result : shown) ratios.push_back(result->latency_ratio);
  const Axis axis = RatioAxis(ratios);
  std::string html;
  for (size_t i = 0; i < shown.size(); ++i) {
    const char* kind = shown[i]->segment.kind;
    if (i == 0 || kind != shown[i - 1]->segment.kind) StrAppend(&html, "<h3>", kind, "</h3>");
    html += IntervalRow(SegmentLabel(*shown[i]), axis, shown[i]->latency_ratio);
    if (i + 1 == shown.size() || kind != shown[i + 1]->segment.kind) html += Scale(axis);
  }
  const size_t hidden = arm.segments_tested - shown.size();
  return Section(StrCat("Median latency of “", Name(arm.plan.name), "”, by hardware"),
                 StrCat("Against the control on the same hardware. The intervals are widened for "
                        "testing ",
                        arm.segments_tested, " groups at once",
                        hidden > 0 ? StrCat("; not shown are the smallest ", hidden, ".") : "."),
                 html);
}

std::string Distribution(const Analysis& analysis, Metric metric) {
  std::vector<std::vector<double>> values(analysis.arms.size());
  std::vector<double> all;
  for (const DeviceSummary& device : analysis.trial->devices) {
    if (std::isnan(device.logarithms[metric])) continue;
    values[device.arm].push_back(all.emplace_back(std::exp(device.logarithms[metric])));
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
  std::string html = StrCat("<h3>", kMetricNames[metric].label, "</h3>");
  for (size_t index = 0; index < values.size(); ++index) {
    const ArmResult& arm = analysis.arms[index];
    const std::string typical = FormatValue(metric, Typical(arm, metric));
    const std::string count = StrCat(FormatCount(arm.tally.samples[metric].size), " devices");
    html += Row(Captioned(Name(arm.plan.name), count),
                Histogram(axis, values[index], tallest, Typical(arm, metric),
                          StrCat(arm.plan.name, ": ", count, ", typically ", typical)),
                StrCat("<b>", typical, "</b>"), index == 0 ? "control" : "");
  }
  return html + Scale(axis);
}

std::string Distributions(const Analysis& analysis) {
  std::string html;
  for (const Metric metric : {kMedian, kTail, kSetUp}) html += Distribution(analysis, metric);
  if (html.empty()) return "";
  return Section("How the devices spread",
                 "Each device counts once, however often it ran. The dashed line is the geometric "
                 "mean, which the ratios compare.",
                 html);
}

std::string Counts(const std::map<std::string, int64_t>& counts) {
  std::vector<std::pair<int64_t, std::string_view>> largest_first;
  for (const auto& [name, count] : counts) largest_first.emplace_back(-count, name);
  std::sort(largest_first.begin(), largest_first.end());
  std::string html;
  for (const auto& [negated, name] : largest_first) {
    StrAppend(&html, "<div>", Name(name), " <span class=\"quiet\">", FormatCount(-negated),
              "</span></div>");
  }
  return html.empty() ? "–" : html;
}

std::string Arms(const Analysis& analysis) {
  std::string html = "<div class=\"scroll\"><table><thead><tr><td></td>";
  for (const ArmResult& arm : analysis.arms) {
    StrAppend(&html, "<th scope=\"col\">", Name(arm.plan.name), "</th>");
  }
  html += "</tr></thead><tbody>\n";
  const auto add = [&](const char* label, const auto& cell) {
    StrAppend(&html, "<tr><th scope=\"row\">", label, "</th>");
    for (const ArmResult& arm : analysis.arms) StrAppend(&html, "<td>", cell(arm), "</td>");
    html += "</tr>\n";
  };
  const double total = static_cast<double>(analysis.trial->devices.size());
  add("Devices", [&](const ArmResult& arm) {
    return Captioned(FormatCount(arm.tally.devices),
                     StrCat(FormatShare(static_cast<double>(arm.tally.devices) / total),
                            ", planned ", FormatShare(arm.plan.share)));
  });
  add("Runs", [](const ArmResult& arm) {
    return Captioned(FormatCount(arm.runs), StrCat("in ", FormatCount(arm.launches), " launches"));
  });
  add("Events missing", [](const ArmResult& arm) {
    return Captioned(FormatCount(arm.tally.missing_events),
                     StrCat("from ", FormatCount(arm.tally.with_gaps), " devices"));
  });
  add("Last ran on", [](const ArmResult& arm) { return Counts(arm.candidates); });
  for (const AdverseEvent event : {kCrashed, kFellBack, kLeftArm}) {
    add(kAdverseEventNames[event].label, [&](const ArmResult& arm) {
      return Captioned(FormatShare(arm.rates[event].estimate), FormatShareRange(arm.rates[event]));
    });
  }
  add("Why they fell back", [](const ArmResult& arm) { return Counts(arm.fallback_causes); });
  add("Why they left", [](const ArmResult& arm) { return Counts(arm.guardrails); });
  return Section("What really ran",
                 "A device counts in the arm that it was assigned, whatever it ended up on.",
                 html + "</tbody></table></div>");
}

std::string Checks(const Analysis& analysis) {
  const SampleRatio& ratio = analysis.sample_ratio;
  std::string html = absl::StrFormat(
      "<ul><li>%s the weights: p = %.2g for any number of looks, and %.2g for one.</li>",
      IsMismatch(ratio) ? "<span class=\"flag\">The arms' sizes do not fit</span>"
                        : "The arms' sizes fit",
      ratio.sequential_p, ratio.chi_squared_p);
  for (const std::string& warning : analysis.warnings) {
    StrAppend(&html, "<li>", Escape(warning), "</li>");
  }
  return StrCat("<section><h2>Checks on the data</h2>", html, "</ul></section>\n");
}

std::string Experiment(const Analysis& analysis, size_t index) {
  const std::vector<ArmResult>& arms = analysis.arms;
  std::string html = StrCat("<article id=\"experiment-", index,
                            "\"><p class=\"eyebrow\">Gearbox experiment</p><h1>",
                            Name(analysis.trial->key), "</h1><p class=\"quiet\">",
                            FormatCount(static_cast<int64_t>(analysis.trial->devices.size())),
                            " devices in ", arms.size(), " arms</p>\n");
  for (size_t arm = 1; arm < arms.size(); ++arm) html += Verdict(arms[arm], arms[0]);
  for (size_t arm = 1; arm < arms.size(); ++arm) {
    StrAppend(&html, Comparison(arms[arm], arms[0]), Hardware(arms[arm]));
  }
  return StrCat(html, Distributions(analysis), Arms(analysis), Checks(analysis), "</article>\n");
}

std::string Footer(const InputSummary& input) {
  std::string html = StrCat("<footer><p>", DescribeInput(input), "</p>");
  if (input.skipped > 0) {
    html += "<details><summary>The first bad lines</summary><ul>";
    for (const BadLine& bad : input.bad_lines) {
      StrAppend(&html, "<li>", Name(bad.file), ":", bad.line, ": ", Escape(bad.reason), "</li>");
    }
    html += "</ul></details>";
  }
  return StrCat(html,
                "<p>A verdict rests on several tests that share one 5% chance of a false alarm, so "
                "it asks for more than any single 95% interval. Made by Gearbox ",
                kVersion, ".</p></footer>\n");
}

}  // namespace

std::string RenderHtml(const Report& report) {
  const std::vector<Analysis>& all = report.experiments;
  std::string html = StrCat(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" "
      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<title>",
      all.size() == 1 ? Escape(all[0].trial->key) : "Experiments", " · Gearbox</title>\n<style>\n",
      std::string_view(reinterpret_cast<const char*>(kReportStyle), sizeof kReportStyle),
      "</style></head><body><main>\n");
  if (all.empty()) html += "<h1>No experiment has any events yet</h1>\n";
  if (all.size() > 1) {
    html += "<nav>";
    for (size_t i = 0; i < all.size(); ++i) {
      StrAppend(&html, "<a href=\"#experiment-", i, "\">", Name(all[i].trial->key), "</a>");
    }
    html += "</nav>\n";
  }
  for (size_t i = 0; i < all.size(); ++i) html += Experiment(all[i], i);
  return StrCat(html, Footer(report.input), "</main></body></html>\n");
}

}  // namespace gearbox::report
