#include "tools/bench_comparison.h"

#include <algorithm>
#include <cmath>
#include <list>
#include <optional>

#include "absl/strings/str_format.h"
#include "base/statistics.h"
#include "base/status_macros.h"
#include "tools/report/statistics.h"
#include "tools/report/wording.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

using Duration = Workload::Duration;

// One of the settings, set up.
struct Contender {
  WorkloadFlags flags;
  std::optional<Workload> workload;
  Duration first_init{};
  Duration first_run{};
  std::vector<Duration> times;
  std::vector<double> log_medians;  // One for each round.
};

absl::Status RunUntimed(Contender& contender, int runs) {
  for (int run = 0; run < runs; ++run) GEARBOX_RETURN_IF_ERROR(contender.workload->Run().status());
  return absl::OkStatus();
}

absl::Status Start(Contender& contender) {
  GEARBOX_ASSIGN_OR_RETURN(contender.workload, Workload::Start(contender.flags));
  contender.first_init = contender.workload->init_time();
  GEARBOX_ASSIGN_OR_RETURN(contender.first_run, contender.workload->Run());
  return absl::OkStatus();
}

// All timed runs are on one back end: after a fallback, the turn starts again.
absl::Status TakeTurn(Contender& contender, int warmup, int runs) {
  Workload& workload = *contender.workload;
  std::vector<Duration> times(runs);
  for (int selections = -1; selections != workload.selections();) {
    selections = workload.selections();
    GEARBOX_RETURN_IF_ERROR(RunUntimed(contender, 1 + warmup));
    for (Duration& time : times) {
      GEARBOX_ASSIGN_OR_RETURN(time, workload.Run());
    }
  }
  contender.times.insert(contender.times.end(), times.begin(), times.end());
  contender.log_medians.push_back(std::log(Microseconds(LatencyOf(times).median)));
  return absl::OkStatus();
}

// Where a model's memory happens to lie changes its speed by a per cent or two, which no number of
// runs averages out. So each round sets all of them up afresh.
absl::Status RunRound(const std::vector<Contender*>& order, int warmup, int runs) {
  for (Contender* contender : order) contender->workload->Close();
  for (Contender* contender : order) {
    GEARBOX_RETURN_IF_ERROR(contender->workload->Restart({}));
    contender->workload->runner().Settle();
  }
  for (Contender* contender : order) {
    GEARBOX_RETURN_IF_ERROR(At(contender->flags.settings, TakeTurn(*contender, warmup, runs)));
  }
  return absl::OkStatus();
}

report::Interval RatioOf(const Contender& contender, const Contender& baseline) {
  report::Sample ratios;
  for (size_t round = 0; round < contender.log_medians.size(); ++round) {
    ratios.Add(contender.log_medians[round] - baseline.log_medians[round]);
  }
  return report::GeometricMean(ratios, report::kAlpha);
}

// In real units for a quantised output. Infinite where the two cannot be subtracted.
struct Difference {
  int64_t elements = 0;
  int64_t differing = 0;
  double largest = 0;
  double relative = 0;  // To the baseline's largest magnitude.
};

absl::StatusOr<Difference> Subtract(TensorView output, TensorView reference) {
  GEARBOX_ASSIGN_OR_RETURN(const Array actual, CopyFromTensor(output));
  GEARBOX_ASSIGN_OR_RETURN(const Array expected, CopyFromTensor(reference));
  const int64_t elements = reference.elements();
  if (!(actual.shape == expected.shape)) return Difference{elements, elements, INFINITY, INFINITY};
  Difference difference = {elements};
  const TfLiteQuantizationParams& quantization = reference.raw()->params;
  const size_t width = elements > 0 ? expected.bytes.size() / elements : 0;
  double magnitude = 0;
  for (int64_t i = 0; i < elements; ++i) {
    double error = 0;
    if (expected.is_real()) {
      const double a = actual.Get(i), b = expected.Get(i);
      if (std::isfinite(b)) magnitude = std::max(magnitude, std::abs(b - quantization.zero_point));
      if (a != b && !(std::isnan(a) && std::isnan(b))) error = std::abs(a - b);
    } else if (expected.type == kTfLiteString
                   ? actual.strings[i] != expected.strings[i]
                   : actual.bytes.compare(i * width, width, expected.bytes, i * width, width) !=
                         0) {
      error = INFINITY;
    }
    difference.differing += error != 0;
    difference.largest = std::isnan(error) ? INFINITY : std::max(difference.largest, error);
  }
  if (difference.largest > 0) difference.relative = difference.largest / magnitude;
  if (quantization.scale > 0) difference.largest *= quantization.scale;
  return difference;
}

absl::Status AddDifferences(const Contender& contender, const Contender& baseline, Json& entry,
                            std::string& text) {
  const std::vector<TensorView> outputs = contender.workload->outputs();
  const std::vector<TensorView> references = baseline.workload->outputs();
  Json list = Json::Array();
  std::string lines;
  for (size_t i = 0; i < outputs.size(); ++i) {
    GEARBOX_ASSIGN_OR_RETURN(const Difference difference, Subtract(outputs[i], references[i]));
    list.Append(Json::Object({{"elements", difference.elements},
                              {"differing", difference.differing},
                              {"largest", difference.largest},
                              {"relative", difference.relative}}));
    if (difference.differing == 0) continue;
    absl::StrAppendFormat(&lines,
                          "  output %d: %d of %d values differ, by up to %.3g (%.3g of the largest "
                          "magnitude)\n",
                          i, difference.differing, difference.elements, difference.largest,
                          difference.relative);
  }
  entry.Set("output_differences", std::move(list));
  text += lines.empty() ? "  The outputs are identical.\n" : lines;
  return absl::OkStatus();
}

Json Figures(const Contender& contender, const report::Interval& ratio) {
  Json entry = contender.workload->Report();
  entry.Set("settings", contender.flags.settings);
  entry.Set("init_us", Microseconds(contender.first_init));
  entry.Set("first_us", Microseconds(contender.first_run));
  const Latency latency = LatencyOf(contender.times);
  entry.Set("median_us", Microseconds(latency.median));
  entry.Set("p90_us", Microseconds(latency.p90));
  entry.Set("p99_us", Microseconds(latency.p99));
  entry.Set("runs", static_cast<int64_t>(contender.times.size()));
  entry.Set("latency_ratio",
            Json::Object({{"estimate", ratio.estimate}, {"low", ratio.low}, {"high", ratio.high}}));
  return entry;
}

absl::Status PrintComparison(const std::list<Contender>& contenders, int rounds) {
  const Contender& baseline = contenders.front();
  std::vector<std::vector<std::string>> table = {{"settings", "ran on", "initialisation", "median",
                                                  "90th percentile", "ratio", "95% interval"}};
  Json list = Json::Array();
  std::string findings;
  for (const Contender& contender : contenders) {
    const report::Interval ratio = RatioOf(contender, baseline);
    const DecisionRecord record = contender.workload->runner().record();
    const Latency latency = LatencyOf(contender.times);
    Json entry = Figures(contender, ratio);
    table.push_back({contender.flags.settings,
                     record.candidate + (record.attempts.size() > 1 ? " (after a fallback)" : ""),
                     FormatTime(contender.first_init), FormatTime(latency.median),
                     FormatTime(latency.p90)});
    if (&contender != &baseline) {
      table.back().push_back(report::FormatRatio(ratio.estimate));
      table.back().push_back(report::FormatRatioRange(ratio));
      absl::StrAppend(&findings, Printable(contender.flags.settings),
                      ratio.high < 1  ? " is faster than "
                      : ratio.low > 1 ? " is slower than "
                                      : " cannot be told in speed from ",
                      Printable(baseline.flags.settings), ".\n");
      GEARBOX_RETURN_IF_ERROR(AddDifferences(contender, baseline, entry, findings));
    }
    list.Append(std::move(entry));
  }
  Json report = Json::Object();
  report.Set("rounds", rounds);
  report.Set("configurations", std::move(list));
  Print(baseline.flags.json
            ? report.ToString()
            : absl::StrCat("Over ", rounds, " interleaved rounds:\n", Table(table), findings));
  return absl::OkStatus();
}

}  // namespace

Latency LatencyOf(const std::vector<Duration>& times) {
  std::vector<double> ticks;
  ticks.reserve(times.size());
  for (const Duration time : times) ticks.push_back(static_cast<double>(time.count()));
  const auto duration = [](double count) { return Duration(std::max(std::llround(count), 1LL)); };
  return {duration(Median(ticks)), duration(Percentile(ticks, 90)),
          duration(Percentile(ticks, 99))};
}

void ComparisonFlags::AddTo(Command& command) {
  for (Argument& argument : command.arguments) {
    if (argument.name != "--settings") continue;
    argument.target = &settings;
    argument.help += ".\nGive it again to compare others with the first";
  }
  command.Add("--rounds", "N", &rounds, "Interleaved rounds of a comparison (default: 12)")
      .Between(2, 10'000);
}

absl::Status CompareSettings(const WorkloadFlags& common, const ComparisonFlags& flags, int runs,
                             int warmup) {
  if (!common.output_dir.empty()) return UsageError("--output-dir takes only one --settings");
  std::list<Contender> contenders;
  std::vector<Contender*> order;
  for (const std::string& settings : flags.settings) {
    Contender& contender = *order.emplace_back(&contenders.emplace_back(Contender{common}));
    contender.flags.settings = settings;
    GEARBOX_RETURN_IF_ERROR(Start(contender));
  }
  for (int round = 0; round < flags.rounds; ++round) {
    GEARBOX_RETURN_IF_ERROR(RunRound(order, warmup, (runs + flags.rounds - 1) / flags.rounds));
    // So that neither a place in the order nor a drift in the machine's speed favours anyone.
    std::rotate(order.begin(), order.begin() + 1, order.end());
  }
  // The outputs to compare come from the same state.
  for (Contender& contender : contenders) {
    contender.workload->runner().ResetState();
    GEARBOX_RETURN_IF_ERROR(RunUntimed(contender, 1));
  }
  return PrintComparison(contenders, flags.rounds);
}

}  // namespace gearbox::tools
