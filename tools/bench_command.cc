#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "absl/strings/str_format.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "tools/model_outline.h"
#include "tools/op_profile.h"
#include "tools/subcommands.h"
#include "tools/text.h"
#include "tools/workload.h"

namespace gearbox::tools {
namespace {

using Duration = Workload::Duration;

struct BenchFlags {
  WorkloadFlags workload;
  int runs = 50;
  int warmup = 3;
  bool profile = false;
};

struct Timings {
  // By the nearest-rank method.
  Duration Percentile(size_t percent) const {
    return sorted[(sorted.size() * percent + 99) / 100 - 1];
  }

  Duration first{};
  std::vector<Duration> sorted;
};

// All timed runs are on one back end: after a shift, the measurement starts again.
absl::StatusOr<Timings> Measure(const BenchFlags& flags, Workload& workload, OpProfile* profile) {
  Timings timings;
  int selections = 0;
  for (int run = 0; run <= flags.warmup + flags.runs; ++run) {
    GEARBOX_ASSIGN_OR_RETURN(const Duration time, workload.Run());
    if (selections != workload.selections()) {
      selections = workload.selections();
      timings = {time, {}};
      run = 0;
      workload.runner().Settle();
    }
    if (run > flags.warmup) timings.sorted.push_back(time);
    if (profile == nullptr) continue;
    profile->EndRun();
    if (run <= flags.warmup) profile->Reset();
  }
  std::sort(timings.sorted.begin(), timings.sorted.end());
  return timings;
}

int64_t PeakResidentKilobytes() {
  // getrusage also counts the memory of the process that started this one, so it comes second.
  constexpr std::string_view kField = "VmHWM:";
  const std::string status = ReadFile("/proc/self/status", 1 << 20).value_or("");
  if (const size_t at = status.find(kField); at != std::string::npos) {
    return std::strtoll(&status[at + kField.size()], nullptr, 10);
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

// Profiling slows a model down, so it has a pass of its own.
absl::Status AddProfile(const BenchFlags& flags, Workload workload, Json& report,
                        std::string& text) {
  const auto profile = std::make_shared<OpProfile>();
  RunnerOptions options;
  options.profiler = profile.get();
  options.observer = profile;
  options.profile_ops = true;
  GEARBOX_RETURN_IF_ERROR(workload.Restart(std::move(options)));
  GEARBOX_RETURN_IF_ERROR(Measure(flags, workload, profile.get()).status());

  GEARBOX_ASSIGN_OR_RETURN(const auto outline, ModelOutline::Open(flags.workload.model, ""));
  const std::vector<OpProfile::Row> rows = profile->Rows(outline->interpreter());
  const std::string delegate = workload.runner().record().delegate;
  Duration total{1};
  for (const OpProfile::Row& row : rows) total += row.time;
  Json list = Json::Array();
  std::vector<std::vector<std::string>> table = {{"op", "on", "calls", "time", "share"}};
  for (const OpProfile::Row& row : rows) {
    const std::string where = row.delegated ? delegate : "cpu";
    const double calls = static_cast<double>(row.calls) / flags.runs;
    Json entry = Json::Object();
    entry.Set("op", row.op);
    entry.Set("delegate", where);
    entry.Set("calls", calls);
    entry.Set("mean_us", Microseconds(row.time / flags.runs));
    list.Append(std::move(entry));
    table.push_back(
        {row.op, where, absl::StrCat(calls), FormatTime(row.time / flags.runs),
         absl::StrFormat("%4.1f%%", 100 * Microseconds(row.time) / Microseconds(total))});
  }
  report.Set("profile", std::move(list));
  absl::StrAppend(&text, "Time by op, for one run:\n", Table(table));
  return absl::OkStatus();
}

absl::Status Bench(const BenchFlags& flags) {
  GEARBOX_ASSIGN_OR_RETURN(Workload workload, Workload::Start(flags.workload));
  GEARBOX_ASSIGN_OR_RETURN(const Timings timings, Measure(flags, workload, nullptr));
  const int64_t peak_kilobytes = PeakResidentKilobytes();
  GEARBOX_RETURN_IF_ERROR(workload.SaveOutputs());

  Json report = workload.Report();
  std::vector<std::vector<std::string>> table;
  const auto add = [&](const char* key, const char* label, Duration time) {
    report.Set(key, Microseconds(time));
    table.push_back({label, FormatTime(time)});
  };
  add("init_us", "initialisation", workload.init_time());
  add("first_us", "first run", timings.first);
  add("median_us", "median", timings.Percentile(50));
  add("p90_us", "90th percentile", timings.Percentile(90));
  add("p99_us", "99th percentile", timings.Percentile(99));
  report.Set("peak_rss_kb", peak_kilobytes);
  report.Set("runs", flags.runs);
  table.push_back({"peak memory", absl::StrCat(peak_kilobytes, " KiB")});
  std::string text = absl::StrCat(workload.Describe(), "Over ", Counted(flags.runs, "timed run"),
                                  ":\n", Table(table));
  if (flags.profile) GEARBOX_RETURN_IF_ERROR(AddProfile(flags, std::move(workload), report, text));
  Print(flags.workload.json ? report.ToString() : text);
  return absl::OkStatus();
}

}  // namespace

void AddBenchCommand(Command& gearbox) {
  const auto flags = std::make_shared<BenchFlags>();
  Command& command = gearbox.AddSubcommand("bench", "Measure a model's latency and memory");
  flags->workload.AddTo(command);
  command.Add("--runs", "N", &flags->runs, "Timed runs (default: 50)").Between(1, kMaxRuns);
  command.Add("--warmup", "N", &flags->warmup, "Untimed runs after the first (default: 3)")
      .Between(0, kMaxRuns);
  command.Add("--profile", "", &flags->profile,
              "Add the time by op, inside delegates too, from a second pass");
  command.footer =
      "Only the invocation is timed, not the copying of inputs.\n\n"
      "Examples:\n"
      "  gearbox bench model.tflite --delegate xnnpack --threads 2\n"
      "  gearbox bench model.tflite --settings settings.json --profile";
  command.action = [flags] { return Bench(*flags); };
}

}  // namespace gearbox::tools
