// The report for terminals.

#include "tools/text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/report/comparison.h"
#include "tools/report/render.h"
#include "tools/report/rules.h"
#include "tools/report/wording.h"

namespace gearbox::report {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr size_t kMostModels = 8;
constexpr size_t kMostUnderAHeading = 8;
constexpr int kLongestSeries = 366;
constexpr size_t kMostDays = 7;

std::string TableOrNothing(const Rows& rows) {
  return rows.size() > 1 ? absl::StrCat("\n", tools::Table(rows)) : "";
}

std::string ComparisonTable(const Analysis& analysis, const ArmResult& arm,
                            const Comparison& comparison) {
  Rows rows = {{"", analysis.arms.front().plan.name, arm.plan.name, "change", "95% interval"},
               {"Devices", FormatCount(comparison.contrast->control.devices),
                FormatCount(comparison.contrast->arm.devices)}};
  if (comparison.is_of_rest) rows[0][0] = "On the other devices";
  for (const Line& line : comparison.lines) {
    rows.push_back({line.label, line.control, line.arm, line.change, line.range});
    if (!line.excuse.empty()) rows.back().push_back(line.excuse);
    if (line.higher_is_better) rows.back().emplace_back("higher is better");
  }
  return TableOrNothing(rows);
}

std::string SegmentTable(const ModelResult& model) {
  Rows rows = {{"", "", "devices", "median latency", "corrected interval", "crashes"}};
  for (const SegmentResult* result : SegmentsToShow(model, kMostUnderAHeading)) {
    rows.push_back({result->group.heading, result->group.name,
                    FormatCount(result->contrast.arm.devices + result->contrast.control.devices),
                    FormatRatio(result->latency_ratio.estimate),
                    FormatRatioRange(result->latency_ratio),
                    FormatPoints(result->crash_difference.estimate), result->harm});
  }
  return TableOrNothing(rows);
}

std::string DayTable(const ModelResult& model) {
  const std::vector<DayResult> days = MainDays(model.days, kLongestSeries);
  if (days.size() < 2) return "";
  Rows rows = {{"Latest days", "devices", "median latency", "95% interval", "crashed"}};
  for (size_t index = days.size() - std::min(days.size(), kMostDays); index < days.size();
       ++index) {
    const DayResult& day = days[index];
    const Interval ratio = Ratio(day.median, kAlpha);
    rows.push_back({FormatDay(day.day), FormatCount(day.arm.size + day.control.size),
                    FormatRatio(ratio.estimate), FormatRatioRange(ratio),
                    absl::StrCat(FormatCount(day.control.hits), " → ", FormatCount(day.arm.hits))});
  }
  return TableOrNothing(rows);
}

std::string ArmText(const Analysis& analysis, const ArmResult& arm) {
  const Trial& trial = *analysis.trial;
  std::string text =
      absl::StrCat("\n", Printable(arm.plan.name), ": ", AdviceLabel(arm.judgement.advice), "\n");
  for (const auto& list : {arm.judgement.reasons, arm.judgement.caveats, {DescribeNeed(arm)}}) {
    for (const std::string& sentence : list) {
      if (!sentence.empty()) absl::StrAppend(&text, "  ", Printable(sentence), "\n");
    }
  }
  const std::string rules = RulesText(RulesFor(arm, analysis.arms.front().plan));
  if (!rules.empty()) absl::StrAppend(&text, "\nFor the policy:\n", rules, "\n");
  for (const int model : ModelsToShow(arm, kMostModels)) {
    if (trial.models.size() > 1) {
      absl::StrAppend(&text, "\nWith model ", Printable(trial.models[model].name), ":\n");
    }
    for (const Comparison& comparison : ComparisonsOf(analysis, arm, model)) {
      text += ComparisonTable(analysis, arm, comparison);
    }
    absl::StrAppend(&text, SegmentTable(arm.models[model]), DayTable(arm.models[model]));
  }
  if (trial.models.size() > kMostModels) text += "\nThe other models are in the JSON.\n";
  return text;
}

std::string ExperimentText(const Analysis& analysis, const std::string& period) {
  std::string text = absl::StrCat(
      "Experiment ", Printable(analysis.trial->key), period.empty() ? "" : ", ", period, ": ",
      tools::Counted(static_cast<int64_t>(analysis.trial->devices.size()), "device"),
      ". The arms' sizes ", DescribeFit(analysis.sample_ratio), ".\n");
  for (size_t arm = 1; arm < analysis.arms.size(); ++arm) {
    text += ArmText(analysis, analysis.arms[arm]);
  }
  text += '\n';
  if (analysis.criteria.adjusts_for_hardware)
    text += "Note: Both arms' figures are for the same mix of hardware.\n";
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
  return absl::StrCat(
      counted(input.records, "record"), " read",
      input.outside_period > 0
          ? absl::StrCat(", ", FormatCount(input.outside_period), " of them outside the dates")
          : "",
      "; ", counted(input.duplicates, "duplicate"), " ignored; ",
      counted(input.skipped, "bad line"), " skipped.");
}

std::string DescribePeriod(const Period& period) {
  const auto day = [](uint64_t time_ms) {
    return FormatDay(static_cast<int>(time_ms / kMillisecondsPerDay));
  };
  std::string text;
  if (period.from_ms != Period().from_ms) text = absl::StrCat("from ", day(period.from_ms), " ");
  if (period.until_ms != Period().until_ms) {
    absl::StrAppend(&text, text.empty() ? "up to " : "to ", day(period.until_ms - 1), " ");
  }
  return text.empty() ? "" : text + "(UTC)";
}

std::string DescribeFit(const SampleRatio& sample_ratio) {
  return absl::StrFormat("%s the weights: p = %.2g for any number of looks, and %.2g for one",
                         IsMismatch(sample_ratio) ? "DO NOT FIT" : "fit", sample_ratio.sequential_p,
                         sample_ratio.chi_squared_p);
}

std::string RenderText(const Report& report) {
  const std::string period = DescribePeriod(report.period);
  std::string text;
  if (report.experiments.empty()) {
    text = absl::StrCat("No experiment has any events ", period.empty() ? "yet" : period, ".\n");
  }
  for (const Analysis& analysis : report.experiments) {
    absl::StrAppend(&text, ExperimentText(analysis, period), "\n");
  }
  absl::StrAppend(&text, DescribeInput(report.input), "\n", report.changes.empty() ? "" : "\n");
  for (const std::string& change : report.changes) absl::StrAppend(&text, Printable(change), "\n");
  return text;
}

}  // namespace gearbox::report
