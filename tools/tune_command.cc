#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "acceleration/execution/local_executor.h"
#include "acceleration/validation/validator.h"
#include "base/status_macros.h"
#include "configuration/settings_file.h"
#include "schema/policy_generated.h"
#include "tools/budget/tuner.h"
#include "tools/model_outline.h"
#include "tools/subcommands.h"
#include "tools/text.h"
#include "tools/tuning.h"
#include "tools/workload.h"

namespace gearbox::tools {
namespace {

constexpr std::chrono::seconds kTimingAfterSearch(10);

struct TuneFlags {
  WorkloadFlags workload;
  bool search = false;
  std::optional<std::string> max_error;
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
    Json options = Json::Object();
    for (const auto& [key, value] : one.candidate->options) options.Set(key, value);
    entry.Set("options", std::move(options));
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

std::map<std::string, int> CountLayers(const budget::Tuner& tuner, const Candidate& winner) {
  std::map<std::string, int> counts;
  if (!budget::NamesLayers(winner)) return counts;
  for (const auto& [layer, precision] : tuner.search().mix) ++counts[precision];
  return counts;
}

std::string DescribeBudget(const budget::Tuner& tuner, const Candidate& winner) {
  const std::optional<budget::Errors> errors = tuner.ErrorsOf(winner);
  if (!errors) return "It keeps the model's own precision.\n";
  std::string text;
  for (const auto& [precision, count] : CountLayers(tuner, winner)) {
    absl::StrAppend(&text, text.empty() ? "Layers: " : ", ", count, " in ", precision);
  }
  return absl::StrFormat("%s%sError: %.3g at most on %s, and %.3g with a margin for other inputs\n",
                         text, text.empty() ? "" : "\n", errors->largest,
                         Counted(static_cast<int64_t>(tuner.samples()), "sample"),
                         errors->predicted);
}

Json BudgetReport(const budget::Tuner& tuner, const Candidate& winner) {
  const budget::Errors errors = tuner.ErrorsOf(winner).value_or(budget::Errors());
  Json layers = Json::Object();
  for (const auto& [precision, count] : CountLayers(tuner, winner)) layers.Set(precision, count);
  return Json::Object({{"max_error", tuner.max_error()},
                       {"samples", tuner.samples()},
                       {"error", errors.largest},
                       {"predicted_error", errors.predicted},
                       {"layers", std::move(layers)}});
}

absl::StatusOr<std::optional<double>> MaxErrorOf(const TuneFlags& flags) {
  if (!flags.max_error) return std::nullopt;
  double share = 0;
  if (!absl::SimpleAtod(*flags.max_error, &share) || !(share > 0 && share < 1)) {
    return UsageError(absl::StrCat("--max-error: '", *flags.max_error,
                                   "' is not a number between 0 and 1, such as 0.02 for 2%"));
  }
  if (flags.workload.inputs.empty()) {
    return UsageError(
        "--max-error needs real inputs, since the error on random ones says little of them; give "
        "several with --input");
  }
  return share;
}

void PrintProgress(const std::string& step) { PrintMessage("progress", step); }

absl::StatusOr<std::vector<Candidate>> CandidatesToTry(const TuneFlags& flags,
                                                       std::vector<Candidate> candidates,
                                                       std::optional<budget::Tuner>& tuner) {
  if (!flags.search && !tuner) return candidates;
  const int most_threads =
      flags.workload.threads ? 0 : static_cast<int>(std::thread::hardware_concurrency());
  if (!tuner) return WithVariations(candidates, most_threads);
  GEARBOX_ASSIGN_OR_RETURN(const std::optional<Candidate> mixed,
                           tuner->AddMix(candidates, PrintProgress));
  candidates = WithVariations(candidates, most_threads);
  if (!mixed) {
    PrintMessage("note", "no layer of the model is lowered: " + tuner->search().why_empty);
    return candidates;
  }
  // The back end expects the mix to be faster, so it wins if timing on a busy machine cannot tell.
  const std::vector<Candidate> mixes = WithVariations({*mixed}, most_threads);
  candidates.insert(candidates.begin(), mixes.begin(), mixes.end());
  return candidates;
}

std::vector<Assessment> Assess(Validator& validator, LocalModel& model,
                               const std::vector<Candidate>& candidates,
                               std::optional<budget::Tuner>& tuner) {
  const EntryShapes graph = model.layout().front();
  for (const Candidate& candidate : candidates) {
    if (candidate.is_cpu()) continue;
    PrintProgress("validating " + candidate.name);
    validator.Check(candidate, model, graph, ValidationWait::Forever());
  }
  PrintProgress("measuring those that passed");
  std::vector<Assessment> ranking = validator
                                        .Rank(AddressesOf(candidates), model, graph,
                                              ValidationWait::Forever(), Effort::kMeasureAfresh)
                                        .value_or(std::vector<Assessment>());
  for (Assessment& one : ranking) {
    if (!one.measurement || one.measurement->median < Assessment::kNever) continue;
    one.measurement.reset();
    one.verdict = {one.candidate->name, Outcome::kExecutionError, "it cannot run the model"};
  }
  if (tuner) tuner->RequireMargin(ranking);
  std::stable_partition(ranking.begin(), ranking.end(),
                        [](const Assessment& one) { return !one.has_failed(); });
  return ranking;
}

void Advise(const TuneFlags& flags, const Assessment& winner) {
  if (flags.workload.state_dir.empty() && !flags.max_error) {
    PrintMessage("note", "without --state-dir, the app will not know these results");
  }
  if (flags.workload.inputs.empty() && PrecisionOf(*winner.candidate) != Precision::kSingle) {
    PrintMessage("note", "a lower precision may go wrong on real inputs; give one with --input");
  }
}

absl::Status Tune(const TuneFlags& flags) {
  GEARBOX_ASSIGN_OR_RETURN(const std::optional<double> max_error, MaxErrorOf(flags));
  GEARBOX_ASSIGN_OR_RETURN(const Workload workload, Workload::Load(flags.workload));
  GEARBOX_ASSIGN_OR_RETURN(RunnerOptions options, workload.Options({}));
  // The settings have no such budget, so its verdicts must not pass for theirs.
  if (max_error) options.validation.revision = absl::StrCat("max_error ", *max_error);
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

  std::optional<budget::Tuner> tuner;
  if (max_error) {
    validator.plan().max_error = *max_error;
    // After the search, it would be a waste to lose its result to noise.
    const schema::Policy* policy = workload.settings().policy();
    if (policy == nullptr || policy->timing() == nullptr)
      validator.plan().timing_budget = kTimingAfterSearch;
    PrintProgress("running the samples on the CPU kernels");
    auto meter =
        budget::ErrorMeter::Create(outline->parts(), options.signature, workload.samples());
    if (!meter.ok()) return At(flags.workload.model.place(), meter.status());
    tuner.emplace(*std::move(meter), *max_error);
  }
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<Candidate> candidates,
                           CandidatesToTry(flags, launch->decision().candidates, tuner));
  const std::vector<Assessment> ranking = Assess(validator, *model, candidates, tuner);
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
    GEARBOX_RETURN_IF_ERROR(SaveSettings(
        PolicyOf(ToShip(ranking), workload.settings(), max_error, model->Describe().fingerprint),
        flags.output));
  }
  const DecisionRecord record = launch->log().record();
  const Candidate& winner = *ranking.front().candidate;
  Json report = Report(ranking, record);
  if (tuner) report.Set("budget", BudgetReport(*tuner, winner));
  Print(flags.workload.json
            ? report.ToString()
            : Describe(ranking, record) + (tuner ? DescribeBudget(*tuner, winner) : ""));
  return absl::OkStatus();
}

}  // namespace

void AddTuneCommand(Command& gearbox) {
  const auto flags = std::make_shared<TuneFlags>();
  Command& command =
      gearbox.AddSubcommand("tune", "Validate and measure the candidates, and name the fastest");
  flags->workload.AddTo(command, /*has_outputs=*/false);
  flags->workload.takes_samples = true;
  command.Find("--input").help += ". Repeat them, or give a folder, for several samples";
  command.Add("--search", "", &flags->search,
              "Also try other thread counts, kernels and precisions");
  command.Add("--max-error", "E", &flags->max_error,
              "Search for the fastest precision of each layer, while the L2 norm of each\n"
              "output's error stays within E times that of the output. Needs --input");
  command
      .Add("--output", "FILE", &flags->output,
           "Write the winner as a policy: .json, .textproto, .pb or .fb")
      .Output();
  command.Add("--events", "FILE", &flags->events, "Append the results as LiteRT's BenchmarkEvents")
      .Output();
  command.footer =
      "Examples:\n"
      "  gearbox tune model.tflite --settings policy.json --state-dir state --input cat.jpg\n"
      "  gearbox tune model.tflite --search --output fastest.json\n"
      "  gearbox tune model.tflite --search --max-error 0.02 --input samples/ --output "
      "fastest.json";
  command.action = [flags] { return Tune(*flags); };
}

}  // namespace gearbox::tools
