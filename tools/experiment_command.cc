
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "absl/time/civil_time.h"
#include "acceleration/experiments/events.h"
#include "base/console.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "configuration/settings_file.h"
#include "tools/report/promotion.h"
#include "tools/report/render.h"
#include "tools/subcommands.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

constexpr size_t kMaxAcknowledgedBytes = 256 << 20;
constexpr size_t kBadLinesToPrint = 10;

struct ExperimentFlags {
  std::string state_dir;
  std::string delivered;
  std::vector<std::string> logs;
  std::string html;
  bool json = false;
  bool progress = false;
  bool include_forced = false;
  bool allow_gaps = false;
  int min_devices = report::Criteria().min_devices;
  std::string crash_margin;
  std::vector<std::string> margins;
  bool unadjusted = false;
  std::string from;
  std::string to;
  std::string policy;
  std::string output;
};

// Drawn on standard error, and wiped when it is done.
class ProgressBar {
 public:
  ProgressBar(const std::vector<std::string>& paths, bool visible) : visible_(visible) {
    for (const std::string& path : paths) {
      const std::optional<FileFacts> facts = FactsOf(path);
      if (path == "-" || !facts || !facts->is_regular) {
        total_ = 0;
        break;
      }
      total_ += static_cast<double>(facts->size);
    }
  }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (visible_) std::fputs("\r\033[K", stderr);
  }

  void Advance(size_t bytes) {
    constexpr int kWidth = 30;
    done_ += static_cast<double>(bytes);
    const auto now = std::chrono::steady_clock::now();
    if (!visible_ || now < next_draw_) return;
    next_draw_ = now + std::chrono::milliseconds(100);
    if (total_ == 0) {
      std::fprintf(stderr, "\rReading: %.0f MB", done_ / 1e6);
      return;
    }
    const double share = std::min(done_ / total_, 1.0);
    std::fprintf(stderr, "\rReading [%-*s] %3.0f%% of %.0f MB", kWidth,
                 std::string(static_cast<size_t>(share * kWidth), '#').c_str(), 100 * share,
                 total_ / 1e6);
  }

 private:
  bool visible_;
  double total_ = 0;  // Zero if it is unknown.
  double done_ = 0;
  std::chrono::steady_clock::time_point next_draw_;
};

absl::Status RequireStateDir(const ExperimentFlags& flags) {
  return flags.state_dir.empty() ? UsageError("--state-dir is required") : absl::OkStatus();
}

absl::Status Export(const ExperimentFlags& flags) {
  GEARBOX_RETURN_IF_ERROR(RequireStateDir(flags));
  GEARBOX_ASSIGN_OR_RETURN(const ExportedEvents events, ExportEvents(flags.state_dir));
  for (const std::string& warning : events.warnings) PrintMessage("warning", warning);
  Print(events.lines);
  return absl::OkStatus();
}

absl::Status Acknowledge(const ExperimentFlags& flags) {
  GEARBOX_RETURN_IF_ERROR(RequireStateDir(flags));
  GEARBOX_ASSIGN_OR_RETURN(const std::string lines,
                           flags.delivered == "-"
                               ? ReadFile(StandardInput(), "standard input", kMaxAcknowledgedBytes)
                               : ReadFile(flags.delivered, kMaxAcknowledgedBytes));
  GEARBOX_ASSIGN_OR_RETURN(const int removed, AcknowledgeEvents(flags.state_dir, lines));
  Print(absl::StrCat("Removed ", Counted(removed, "event"), " from the log.\n"));
  return absl::OkStatus();
}

absl::StatusOr<report::Margin> ParseMargin(const std::string& name, absl::string_view text) {
  report::Margin margin;
  margin.is_share = absl::ConsumeSuffix(&text, "%");
  if (!absl::SimpleAtod(text, &margin.amount) || !std::isfinite(margin.amount) ||
      margin.amount < 0) {
    return UsageError(absl::StrCat("--margin: '", text, "' is not an amount such as 0.01 or 2%"));
  }
  if (name == experiments::kLatency && !margin.is_share) {
    return UsageError("--margin: that of latency is a percentage, such as latency=10%");
  }
  if (margin.is_share) margin.amount /= 100;
  // It is a share already, and the control's is often 0.
  if (name == experiments::kDisagreement) margin.is_share = false;
  return margin;
}

// The start of the day that is `later` days after `text`.
absl::StatusOr<uint64_t> ParseDay(absl::string_view flag, const std::string& text, int later) {
  absl::CivilDay day;
  if (!absl::ParseCivilTime(text, &day) || day.year() < 1970 || day.year() > 9999) {
    return UsageError(absl::StrCat(flag, ": '", text, "' is not a date such as 2030-01-31"));
  }
  return (day - absl::CivilDay() + later) * report::kMillisecondsPerDay;
}

absl::StatusOr<report::Period> PeriodOf(const ExperimentFlags& flags) {
  report::Period period;
  if (!flags.from.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(period.from_ms, ParseDay("--from", flags.from, 0));
  }
  if (!flags.to.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(period.until_ms, ParseDay("--to", flags.to, 1));
  }
  if (period.from_ms >= period.until_ms) return UsageError("--from is later than --to");
  return period;
}

absl::StatusOr<report::Criteria> CriteriaOf(const ExperimentFlags& flags) {
  report::Criteria criteria = {flags.min_devices};
  criteria.allow_gaps = flags.allow_gaps;
  criteria.adjusts_for_hardware = !flags.unadjusted;
  GEARBOX_ASSIGN_OR_RETURN(const auto margins, ParsePairs("--margin", flags.margins));
  for (const auto& [name, text] : margins) {
    GEARBOX_ASSIGN_OR_RETURN(criteria.margins[name], ParseMargin(name, text));
  }
  if (flags.crash_margin.empty()) return criteria;
  double points = 0;
  if (!absl::SimpleAtod(flags.crash_margin, &points) || !(points > 0 && points <= 100)) {
    return UsageError("--crash-margin takes percentage points, above 0 and up to 100");
  }
  criteria.crash_margin = points / 100;
  return criteria;
}

absl::Status ReadLogs(const ExperimentFlags& flags, report::Fleet& fleet,
                      report::InputSummary& input) {
  ProgressBar bar(flags.logs, flags.progress || IsTerminal(stderr));
  for (const std::string& path : flags.logs) {
    GEARBOX_RETURN_IF_ERROR(
        report::ReadLog(path, fleet, input, [&](size_t bytes) { bar.Advance(bytes); }));
  }
  return absl::OkStatus();
}

void WarnOfBadLines(const report::InputSummary& input) {
  const size_t named = std::min(input.bad_lines.size(), kBadLinesToPrint);
  for (size_t i = 0; i < named; ++i) {
    const report::BadLine& bad = input.bad_lines[i];
    PrintMessage("warning", absl::StrCat(bad.file, ":", bad.line, ": skipped: ", bad.reason));
  }
  if (input.skipped > 0) {
    PrintMessage("warning",
                 absl::StrCat("skipped ", Counted(input.skipped, "bad line"), " in all"));
  }
}

absl::Status WriteNextPolicy(const ExperimentFlags& flags, const Settings& policy,
                             report::Report& result) {
  absl::StatusOr<report::NextPolicy> next = report::ApplyReport(policy, result.experiments);
  if (!next.ok()) return At(flags.policy, next.status());
  GEARBOX_RETURN_IF_ERROR(SaveSettings(next->settings, flags.output));
  result.changes = std::move(next->changes);
  return absl::OkStatus();
}

absl::Status Report(const ExperimentFlags& flags) {
  GEARBOX_ASSIGN_OR_RETURN(const report::Criteria criteria, CriteriaOf(flags));
  if (flags.policy.empty() != flags.output.empty()) {
    return UsageError("--apply and --output go together");
  }
  Settings policy;
  if (!flags.policy.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(policy, LoadSettings(flags.policy));
  }
  report::Report result;
  GEARBOX_ASSIGN_OR_RETURN(result.period, PeriodOf(flags));
  report::Fleet fleet(result.period);
  GEARBOX_RETURN_IF_ERROR(ReadLogs(flags, fleet, result.input));
  WarnOfBadLines(result.input);
  if (result.input.records == 0 && result.input.skipped > 0) {
    return Invalid("no line is an event; logs come from 'gearbox experiment export'");
  }
  GEARBOX_ASSIGN_OR_RETURN(const auto trials, fleet.Trials(flags.include_forced));
  for (const report::Trial& trial : trials) result.experiments.push_back(Analyse(trial, criteria));
  if (!flags.html.empty()) {
    GEARBOX_RETURN_IF_ERROR(WriteFileAtomically(flags.html, RenderHtml(result)));
  }
  // The report shows why, if there is no next policy.
  absl::Status applied;
  if (!flags.policy.empty()) applied = WriteNextPolicy(flags, policy, result);
  Print(flags.json ? RenderJson(result) : RenderText(result));
  return applied;
}

void AddReport(Command& experiment, const std::shared_ptr<ExperimentFlags>& flags) {
  Command& command = experiment.AddSubcommand("report", "Compare the arms, and give a verdict");
  command.Add("logs", "LOG", &flags->logs,
              "Exported events, or a warehouse's rows of devices; - is standard input");
  command.Add("--html", "FILE", &flags->html, "Also write a self-contained page").Output();
  command.Add("--json", "", &flags->json, "Print one JSON object");
  command
      .Add("--min-devices", "N", &flags->min_devices,
           absl::StrCat("Devices that each arm needs to ship (default: ", flags->min_devices, ")"))
      .Between(5, 1'000'000'000);
  command.Add("--crash-margin", "POINTS", &flags->crash_margin,
              "Ship only once the share of devices that crash is shown to rise by less than this");
  command.Add("--margin", "NAME=AMOUNT", &flags->margins,
              "Let a metric or latency be worse by this much, such as 0.01 or 2%, and\n"
              "ship only once it is shown to be no worse than that");
  command.Add("--from", "DATE", &flags->from, "The first day to count, in UTC, such as 2030-01-01");
  command.Add("--to", "DATE", &flags->to, "The last day to count");
  command.Add("--unadjusted", "", &flags->unadjusted,
              "Compare the arms whole, rather than on the same hardware");
  command.Add("--apply", "POLICY", &flags->policy,
              "Make the next revision of this policy: winners promoted, exceptions added");
  command
      .Add("--output", "FILE", &flags->output,
           "Where to write it; the extension gives the encoding")
      .Output();
  command.Add("--include-forced", "", &flags->include_forced, "Keep units whose arm was forced");
  command.Add("--allow-gaps", "", &flags->allow_gaps,
              "The logs were filtered on purpose: give a verdict despite missing events");
  command.Add("--progress", "", &flags->progress, "Show progress even without a terminal");
  command.footer =
      "The intervals and the verdict stay valid however often you look.\n\n"
      "Examples:\n"
      "  gearbox experiment report logs/*.jsonl --html report.html\n"
      "  gearbox experiment report logs/*.jsonl --apply policy.json --output next.json";
  command.action = [flags] { return Report(*flags); };
}

}  // namespace

void AddExperimentCommand(Command& gearbox) {
  const auto flags = std::make_shared<ExperimentFlags>();
  Command& experiment = gearbox.AddSubcommand("experiment", "Collect and analyse A/B tests");

  Command& exporter = experiment.AddSubcommand("export", "Print a device's events as JSON Lines");
  exporter.Add("--state-dir", "DIR", &flags->state_dir, "The device's state folder (required)");
  exporter.footer = "Nothing is removed until 'gearbox experiment acknowledge' is given the lines.";
  exporter.action = [flags] { return Export(*flags); };

  Command& acknowledge =
      experiment.AddSubcommand("acknowledge", "Remove delivered events from a device");
  acknowledge.Add("delivered", "FILE", &flags->delivered,
                  "The exported lines that arrived; - is standard input");
  acknowledge.Add("--state-dir", "DIR", &flags->state_dir, "The device's state folder (required)");
  acknowledge.action = [flags] { return Acknowledge(*flags); };

  AddReport(experiment, flags);
}

}  // namespace gearbox::tools
