#include <algorithm>
#include <memory>
#include <thread>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "base/resident_memory.h"
#include "base/status_macros.h"
#include "tools/bench_flags.h"
#include "tools/model_outline.h"
#include "tools/op_profile.h"
#include "tools/subcommands.h"
#include "tools/text.h"
#include "tools/workload.h"

namespace gearbox::tools {
namespace {

using Duration = Workload::Duration;

struct Timings {
  Duration first{};
  std::vector<Duration> runs;
};

// Under a frequency, runs that have fallen behind follow at once until they have caught up.
void WaitForNextRun(const BenchFlags& flags, int number, double seconds_so_far) {
  const double seconds =
      flags.run_frequency > 0 ? number / flags.run_frequency - seconds_so_far : flags.run_delay;
  if (seconds > 0) std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

// Runs `count` times, or as the limits on time say. Stops early at a change of back end.
absl::StatusOr<std::vector<Duration>> Repeat(const BenchFlags& flags, Workload& workload,
                                             OpProfile* profile, int count, double least_seconds) {
  const auto start = std::chrono::steady_clock::now();
  const int selections = workload.selections();
  std::vector<Duration> times;
  if (profile != nullptr) profile->Reset();
  while (selections == workload.selections()) {
    const double seconds = Microseconds(std::chrono::steady_clock::now() - start) / 1e6;
    const int done = static_cast<int>(times.size());
    if (done >= (seconds < least_seconds ? kMaxRuns : count)) break;
    if (done > 0 && seconds >= flags.most_seconds) break;
    WaitForNextRun(flags, done + 1, seconds);
    GEARBOX_ASSIGN_OR_RETURN(times.emplace_back(), workload.Run());
    if (profile != nullptr) profile->EndRun();
  }
  return times;
}

// All timed runs are on one back end: after a fallback, the measurement starts again.
absl::StatusOr<Timings> Measure(const BenchFlags& flags, Workload& workload, OpProfile* profile) {
  Timings timings;
  for (int selections = -1; selections != workload.selections();) {
    GEARBOX_ASSIGN_OR_RETURN(timings.first, workload.Run());
    if (profile != nullptr) profile->EndRun();
    selections = workload.selections();
    workload.runner().Settle();
    GEARBOX_RETURN_IF_ERROR(
        Repeat(flags, workload, profile, flags.warmup, flags.least_warmup_seconds).status());
    GEARBOX_ASSIGN_OR_RETURN(timings.runs,
                             Repeat(flags, workload, profile, flags.runs, flags.least_seconds));
  }
  return timings;
}

absl::Status CheckFullyDelegated(const DecisionRecord& record) {
  const int left = record.entry_nodes - record.entry_delegated_nodes;
  if (left == 0) return absl::OkStatus();
  return Invalid("--require_full_delegation: ", left, " of ", Counted(record.entry_nodes, "node"),
                 " stayed on the CPU; 'gearbox inspect' says why");
}

// A spreadsheet would take a cell that begins like a formula for one.
std::string CsvCell(const std::string& text) {
  const bool is_formula = text.find_first_of("=+-@") == 0;
  return absl::StrCat(is_formula ? "\"'" : "\"",
                      absl::StrReplaceAll(Printable(text), {{"\"", "\"\""}}), "\"");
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
  GEARBOX_ASSIGN_OR_RETURN(const Timings timings, Measure(flags, workload, profile.get()));
  const auto runs = static_cast<int>(timings.runs.size());

  GEARBOX_ASSIGN_OR_RETURN(const auto outline, ModelOutline::Open(flags.workload.model, ""));
  const std::vector<OpProfile::Row> rows = profile->Rows(outline->interpreter());
  const std::string delegate = workload.runner().record().delegate;
  Duration total{1};
  for (const OpProfile::Row& row : rows) total += row.time;
  Json list = Json::Array();
  std::vector<std::vector<std::string>> table = {{"op", "on", "calls", "time", "share"}};
  std::string csv = "op,delegate,calls,mean_us\n";
  for (const OpProfile::Row& row : rows) {
    const std::string where = row.delegated ? delegate : "cpu";
    const double calls = static_cast<double>(row.calls) / runs;
    list.Append(Json::Object({{"op", row.op},
                              {"delegate", where},
                              {"calls", calls},
                              {"mean_us", Microseconds(row.time / runs)}}));
    absl::StrAppend(&csv, CsvCell(row.op), ",", CsvCell(where), ",", calls, ",",
                    Microseconds(row.time / runs), "\n");
    table.push_back(
        {row.op, where, absl::StrCat(calls), FormatTime(row.time / runs),
         absl::StrFormat("%4.1f%%", 100 * Microseconds(row.time) / Microseconds(total))});
  }
  report.Set("profile", std::move(list));
  const std::string shown =
      flags.profile_as_csv ? csv : "Time by op, for one run:\n" + Table(table);
  if (!flags.profile_file.empty()) return WriteFileAtomically(flags.profile_file, shown);
  text += shown;
  return absl::OkStatus();
}

absl::Status SaveRawOutputs(const Workload& workload, const std::string& path) {
  std::string bytes;
  for (const TensorView tensor : workload.outputs()) {
    if (tensor.bytes() > 0) bytes.append(tensor.data<char>(), tensor.bytes());
  }
  return WriteFileAtomically(path, bytes);
}

absl::Status ListSignatures(const WorkloadFlags& flags) {
  GEARBOX_ASSIGN_OR_RETURN(const auto outline, ModelOutline::Open(flags.model, ""));
  Json list = Json::Array();
  std::string text;
  for (const std::string* key : outline->interpreter().signature_keys()) {
    list.Append(*key);
    absl::StrAppend(&text, Printable(*key), "\n");
  }
  Print(flags.json ? Json::Object({{"signatures", std::move(list)}}).ToString() : text);
  return absl::OkStatus();
}

absl::Status Bench(BenchFlags& flags) {
  if (flags.list_signatures) return ListSignatures(flags.workload);
  if (flags.comparison.settings.size() > 1) {
    if (flags.needs_one_setting()) {
      return UsageError(
          "profiles, traces, time limits, pauses, raw outputs, dry runs and full delegation take "
          "only one "
          "--settings");
    }
    return CompareSettings(flags.workload, flags.comparison, flags.runs, flags.warmup);
  }
  if (!flags.comparison.settings.empty()) flags.workload.settings = flags.comparison.settings[0];
  GEARBOX_ASSIGN_OR_RETURN(Workload workload, Workload::Start(flags.workload));
  Timings timings;
  if (flags.dry_run) {
    workload.runner().Settle();
  } else {
    GEARBOX_ASSIGN_OR_RETURN(timings, Measure(flags, workload, nullptr));
  }
  const auto runs = static_cast<int>(timings.runs.size());
  if (flags.require_full_delegation) {
    GEARBOX_RETURN_IF_ERROR(CheckFullyDelegated(workload.runner().record()));
  }
  const int64_t peak_kilobytes = PeakResidentKilobytes();
  GEARBOX_RETURN_IF_ERROR(workload.SaveOutputs());
  if (!flags.raw_output_file.empty()) {
    GEARBOX_RETURN_IF_ERROR(SaveRawOutputs(workload, flags.raw_output_file));
  }

  Json report = workload.Report();
  std::vector<std::vector<std::string>> table;
  const auto add = [&](const char* key, const char* label, Duration time) {
    report.Set(key, Microseconds(time));
    table.push_back({label, FormatTime(time)});
  };
  if (!flags.name.empty()) {
    report.Set("name", flags.name);
    table.push_back({"name", flags.name});
  }
  add("init_us", "initialisation", workload.init_time());
  if (runs > 0) {
    const Latency latency = LatencyOf(timings.runs);
    add("first_us", "first run", timings.first);
    add("median_us", "median", latency.median);
    add("p90_us", "90th percentile", latency.p90);
    add("p99_us", "99th percentile", latency.p99);
  }
  report.Set("peak_rss_kb", peak_kilobytes);
  report.Set("runs", runs);
  table.push_back({"peak memory", absl::StrCat(peak_kilobytes, " KiB")});
  std::string text =
      absl::StrCat(workload.Describe(), "Over ", Counted(runs, "timed run"), ":\n", Table(table));
  if (flags.profile) GEARBOX_RETURN_IF_ERROR(AddProfile(flags, std::move(workload), report, text));
  Print(flags.workload.json ? report.ToString() : text);
  return absl::OkStatus();
}

}  // namespace

void AddBenchCommand(Command& gearbox) {
  const auto flags = std::make_shared<BenchFlags>();
  Command& command = gearbox.AddSubcommand("bench", "Measure a model's latency and memory");
  flags->workload.AddTo(command);
  command.Find("--output-dir").Output("output_*.npy");
  flags->comparison.AddTo(command);
  command.Add("--runs", "N", &flags->runs, "Timed runs (default: 50)").Between(1, kMaxRuns);
  command.Add("--warmup", "N", &flags->warmup, "Untimed runs after the first (default: 3)")
      .Between(0, kMaxRuns);
  command.Add("--profile", "", &flags->profile,
              "Add the time by op, inside delegates too, from a second pass");
  const auto aliases = std::make_shared<BenchmarkModelFlags>();
  aliases->AddTo(command);
  command.footer =
      "Only the invocation is timed, not the copying of inputs.\n\n"
      "Examples:\n"
      "  gearbox bench model.tflite --delegate xnnpack --threads 2\n"
      "  gearbox bench model.tflite --settings a.json --settings b.json\n"
      "  gearbox bench model.tflite --settings settings.json --profile";
  command.action = [flags, aliases] {
    GEARBOX_RETURN_IF_ERROR(aliases->ApplyTo(*flags));
    return Bench(*flags);
  };
}

}  // namespace gearbox::tools
