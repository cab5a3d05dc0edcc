#include <algorithm>
#include <memory>
#include <thread>

#include "absl/strings/str_format.h"
#include "acceleration/execution/local_executor.h"
#include "acceleration/validation/validator.h"
#include "base/status_macros.h"
#include "configuration/settings_file.h"
#include "tools/model_outline.h"
#include "tools/subcommands.h"
#include "tools/text.h"
#include "tools/tuning.h"
#include "tools/workload.h"

namespace gearbox::tools {
namespace {

struct TuneFlags {
  WorkloadFlags workload;
  bool search = false;
  std::string output;
  std::string events;
};

Outcome OutcomeOf(const Assessment& one) {
  return one.verdict ? one.verdict->outcome : Outcome::kOk;
}

std::string Describe(const std::vector<Assessment>& ranking, const DecisionRecord& record) {
  std::vector<std::vector<std::string>> rows = {
      {"candidate", "verdict", "median", "noise", "set-up", "ratio"}};
  std::string reasons;
  for (const Assessment& one : ranking) {
    rows.push_back({one.candidate->name, OutcomeName(OutcomeOf(one))});
    if (one.verdict && !one.verdict->reason.empty()) {
      absl::StrAppend(&reasons, Printable(one.candidate->name), ": ",
                      Printable(one.verdict->reason), "\n");
    }
    if (!one.measurement) continue;
    const Measurement& time = *one.measurement;
    const double best = std::max(Microseconds(ranking.front().measurement->median), 1e-3);
    rows.back().insert(rows.back().end(),
                       {FormatTime(time.median), FormatTime(time.noise), FormatTime(time.set_up),
                        absl::StrFormat("%.2f", Microseconds(time.median) / best)});
  }
  for (const auto& [candidate, reason] : record.excluded) {
    rows.push_back({candidate, "ruled out"});
    absl::StrAppend(&reasons, Printable(candidate), ": ", Printable(reason), "\n");
  }
  for (auto& row : rows) row.resize(rows.front().size(), "-");
  return absl::StrCat(Table(rows), reasons, "Fastest: ", Printable(ranking.front().candidate->name),
                      "\n");
}

Json Report(const std::vector<Assessment>& ranking, const DecisionRecord& record) {
  Json candidates = Json::Array();
  for (const Assessment& one : ranking) {
    Json entry = Json::Object();
    entry.Set("candidate", one.candidate->name);
    entry.Set("delegate", one.candidate->kind);
    entry.Set("outcome", OutcomeName(OutcomeOf(one)));
    entry.Set("reason", one.verdict ? one.verdict->reason : "");
    if (one.verdict) {
      entry.Set("isolated", one.verdict->isolated);
      entry.Set("remembered", one.verdict->remembered);
    }
    if (one.measurement) {
      entry.Set("median_us", Microseconds(one.measurement->median));
      entry.Set("noise_us", Microseconds(one.measurement->noise));
      entry.Set("set_up_us", Microseconds(one.measurement->set_up));
    }
    candidates.Append(std::move(entry));
  }
  Json excluded = Json::Array();
  for (const Exclusion& exclusion : record.excluded) {
    Json entry = Json::Object();
    entry.Set("candidate", exclusion.candidate);
    entry.Set("reason", exclusion.reason);
    excluded.Append(std::move(entry));
  }
  Json report = Json::Object();
  report.Set("candidate", ranking.front().candidate->name);
  report.Set("delegate", ranking.front().candidate->kind);
  report.Set("candidates", std::move(candidates));
  report.Set("excluded", std::move(excluded));
  report.Set("warnings", Json::ArrayOf(record.warnings));
  return report;
}

// The winner, and the best XNNPACK for devices on which that fails.
std::vector<Candidate> ToShip(const std::vector<Assessment>& ranking) {
  std::vector<Candidate> chosen = {*ranking.front().candidate};
  for (const Assessment& one : ranking) {
    if (chosen.back().is_cpu() || chosen.back().kind == "xnnpack") break;
    if (one.measurement && one.candidate->kind == "xnnpack") chosen.push_back(*one.candidate);
  }
  return chosen;
}

std::vector<Assessment> Assess(Validator& validator, LocalModel& model,
                               const std::vector<Candidate>& candidates) {
  const EntryShapes graph = model.layout().front();
  for (const Candidate& candidate : candidates) {
    if (candidate.is_cpu()) continue;
    PrintMessage("progress", absl::StrCat("validating ", candidate.name));
    validator.Check(candidate, model, graph, ValidationWait::Forever());
  }
  PrintMessage("progress", "measuring those that passed");
  std::vector<Assessment> ranking = validator
                                        .Rank(AddressesOf(candidates), model, graph,
                                              ValidationWait::Forever(), Effort::kMeasureAfresh)
                                        .value_or(std::vector<Assessment>());
  for (Assessment& one : ranking) {
    if (!one.measurement || one.measurement->median < Assessment::kNever) continue;
    one.measurement.reset();
    one.verdict = {one.candidate->name, Outcome::kExecutionError, "it cannot run the model"};
  }
  std::stable_partition(ranking.begin(), ranking.end(),
                        [](const Assessment& one) { return !one.has_failed(); });
  return ranking;
}

void Advise(const TuneFlags& flags, const Assessment& winner) {
  if (flags.workload.state_dir.empty()) {
    PrintMessage("note", "without --state-dir, the app will not know these results");
  }
  if (flags.workload.inputs.empty() && PrecisionOf(*winner.candidate) == Precision::kHalf) {
    PrintMessage("note", "half precision may overflow on real inputs; give one with --input");
  }
}

absl::Status Tune(const TuneFlags& flags) {
  GEARBOX_ASSIGN_OR_RETURN(const Workload workload, Workload::Load(flags.workload));
  GEARBOX_ASSIGN_OR_RETURN(const RunnerOptions options, workload.Options({}));
  GEARBOX_ASSIGN_OR_RETURN(const auto outline,
                           ModelOutline::Open(flags.workload.model, flags.workload.signature));
  GEARBOX_ASSIGN_OR_RETURN(const auto model, LocalModel::Create(outline->parts(), options.signature,
                                                                options.input_shapes));
  GEARBOX_ASSIGN_OR_RETURN(
      const auto launch,
      LaunchContext::Start(workload.settings(), options, [&] { return model->Describe(); }));
  Validator validator(*launch, options.validation, options.signature);
  validator.plan().validates_all = true;
  if (!flags.events.empty()) validator.plan().event_file = flags.events;

  std::vector<Candidate> candidates = launch->decision().candidates;
  if (flags.search) {
    const int cores = static_cast<int>(std::thread::hardware_concurrency());
    candidates = WithVariations(candidates, flags.workload.threads ? 0 : cores);
  }
  const std::vector<Assessment> ranking = Assess(validator, *model, candidates);
  if (ranking.empty() || !ranking.front().measurement) {
    std::vector<Failure> failures;
    for (const Assessment& one : ranking) {
      failures.push_back(
          {one.candidate->name, OutcomeOf(one),
           Invalid(one.has_failed() ? one.verdict->reason : "it could not be timed")});
    }
    return At(flags.workload.model.place(), launch->ErrorFor(failures));
  }
  Advise(flags, ranking.front());
  if (!flags.output.empty()) {
    GEARBOX_RETURN_IF_ERROR(
        SaveSettings(PolicyOf(ToShip(ranking), workload.settings()), flags.output));
  }
  const DecisionRecord record = launch->log().record();
  Print(flags.workload.json ? Report(ranking, record).ToString() : Describe(ranking, record));
  return absl::OkStatus();
}

}  // namespace

void AddTuneCommand(Command& gearbox) {
  const auto flags = std::make_shared<TuneFlags>();
  Command& command =
      gearbox.AddSubcommand("tune", "Validate and measure the candidates, and name the fastest");
  flags->workload.AddTo(command, /*has_outputs=*/false);
  command.Add("--search", "", &flags->search, "Also try other thread counts and precisions");
  command
      .Add("--output", "FILE", &flags->output,
           "Write the winner as a policy: .json, .textproto, .pb or .fb")
      .Output();
  command.Add("--events", "FILE", &flags->events, "Append the results as LiteRT's BenchmarkEvents")
      .Output();
  command.footer =
      "Examples:\n"
      "  gearbox tune model.tflite --settings policy.json --state-dir state --input cat.jpg\n"
      "  gearbox tune model.tflite --search --output fastest.json";
  command.action = [flags] { return Tune(*flags); };
}

}  // namespace gearbox::tools
