#include "acceleration/validation/validator.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "acceleration/validation/benchmark_events.h"
#include "base/file_lock.h"
#include "base/fingerprint.h"

namespace gearbox {
namespace {

constexpr std::chrono::milliseconds kLockSlice(20);
// Another process that holds a lock for this long beyond its deadlines is taken to be stopped.
constexpr std::chrono::seconds kLockGrace(30);
constexpr char kUntilSampled[] = " until there are samples";

// Waits for any other process that is doing the same work. Where there is no lock to be had, the
// work is merely done twice.
class Turn {
 public:
  Turn(const std::string& state_dir, const std::string& name, std::chrono::nanoseconds patience,
       const std::atomic<bool>& cancelled)
      : path_(absl::StrCat(state_dir, "/locks/", name)) {
    if (state_dir.empty()) return;
    const auto deadline = std::chrono::steady_clock::now() + patience + kLockGrace;
    do {
      lock_ = FileLock::Take(path_, kLockSlice);
    } while (absl::IsDeadlineExceeded(lock_.status()) && !cancelled &&
             std::chrono::steady_clock::now() < deadline);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (lock_.ok()) unlink(path_.c_str());
  }

 private:
  std::string path_;
  absl::StatusOr<FileLock> lock_;
};

// Why its plugin is not in this program, which takes no child to find out.
std::optional<std::string> WhyNotLinked(const Candidate& candidate,
                                        const PluginRegistry& registry) {
  if (!candidate.plugin.ok()) return std::string(candidate.plugin.status().message());
  const std::vector<std::string> names = registry.Names();
  if (std::binary_search(names.begin(), names.end(), *candidate.plugin)) return std::nullopt;
  return std::string(
      registry.Create(*candidate.plugin, candidate.settings.tflite_settings()).status().message());
}

bool HasOwnCriteria(const ValidationOptions& options) {
  const auto is_golden = [](const ValidationSample& one) { return !one.golden_outputs.empty(); };
  return options.judge || !options.revision.empty() ||
         std::any_of(options.samples.begin(), options.samples.end(), is_golden);
}

std::vector<Candidate> CandidatesOf(const std::vector<Validator::Assessment*>& field) {
  std::vector<Candidate> candidates;
  candidates.reserve(field.size());
  for (const Validator::Assessment* one : field) candidates.push_back(one->candidate);
  return candidates;
}

std::vector<Validator::Assessment> InOrder(std::vector<Validator::Assessment> all,
                                           int64_t expected_runs) {
  std::vector<Validator::Assessment> ordered;
  std::vector<Validator::Assessment*> measured;
  std::vector<Validator::Assessment*> rest;
  std::vector<Measurement> measurements;
  for (Validator::Assessment& one : all) {
    if (one.has_failed()) {
      ordered.push_back(std::move(one));
    } else if (one.measurement) {
      measured.push_back(&one);
      measurements.push_back(*one.measurement);
    } else {
      rest.push_back(&one);
    }
  }
  for (const size_t position : OrderBySpeed(measurements, expected_runs)) {
    ordered.push_back(std::move(*measured[position]));
  }
  for (Validator::Assessment* one : rest) ordered.push_back(std::move(*one));
  return ordered;
}

}  // namespace

Validator::Validator(Supervisor& supervisor, const EngineParts& parts,
                     const ValidationOptions& options, EntryPoint entry, InputShapes shapes)
    : supervisor_(supervisor),
      options_(options),
      entry_(std::move(entry)),
      plan_(ValidationPlan::From(supervisor.settings())),
      venue_{parts,
             entry_.signature,
             std::move(shapes),
             options.child_program,
             plan_.in_process,
             [&supervisor](const Candidate& candidate) { return supervisor.Mark(candidate); }},
      examiner_(venue_, entry_, plan_, options) {}

// Verdicts.

std::optional<Verdict> Validator::Check(const Candidate& candidate) {
  return plan_.validates ? FindVerdict(candidate, Effort::kAsNeeded) : std::nullopt;
}

std::optional<Verdict> Validator::FindVerdict(const Candidate& candidate, Effort effort) {
  if (candidate.is_cpu() || venue_.cancelled) return std::nullopt;
  if (const auto known = verdicts_.find(candidate.name); known != verdicts_.end()) {
    return known->second;
  }
  if (const auto reason = WhyNotLinked(candidate, *venue_.parts.registry)) {
    return Verdict{candidate.name, Outcome::kUnavailable, *reason};
  }
  std::optional<Verdict> verdict = Recall(candidate);
  if (verdict || effort == Effort::kRecallOnly) return verdict;

  const Turn turn(supervisor_.options().state_dir, supervisor_.VerdictKeyOf(candidate),
                  2 * examiner_.Allowance(), venue_.cancelled);
  verdict = Recall(candidate);
  if (verdict || venue_.cancelled) return verdict;
  const Finding finding = examiner_.Examine(candidate);
  if (venue_.cancelled) return std::nullopt;
  PassOnWarnings();
  return Conclude(candidate, finding);
}

std::optional<Verdict> Validator::Recall(const Candidate& candidate) {
  if (supervisor_.options().state_dir.empty()) return std::nullopt;
  // Failures first, since a pass may be older.
  std::vector<std::string> scopes = {"", ScopeOfLayout(), ScopeOfResults()};
  if (options_.samples.empty()) scopes.push_back(ScopeOfResults() + kUntilSampled);
  for (const std::string& scope : scopes) {
    if (const std::optional<Verdict> verdict = supervisor_.Recall(candidate, scope)) {
      return verdicts_[candidate.name] = *verdict;
    }
  }
  return std::nullopt;
}

Verdict Validator::Conclude(const Candidate& candidate, const Finding& finding) {
  const Outcome outcome = finding.outcome;
  const bool isolated = finding.why_not_isolated.empty();
  if (!isolated) {
    supervisor_.Warn(absl::StrCat("validation is not isolated: ", finding.why_not_isolated));
  }
  // A candidate that refuses one signature or one set of shapes may take another.
  std::string scope;
  if (outcome == Outcome::kOk || (outcome == Outcome::kWrong && HasOwnCriteria(options_))) {
    scope = ScopeOfResults() + (finding.wants_sample ? kUntilSampled : "");
  } else if (outcome == Outcome::kUnavailable || outcome == Outcome::kCompilationError ||
             outcome == Outcome::kNoNodes) {
    scope = ScopeOfLayout();
  }
  Verdict verdict = {candidate.name, outcome, finding.reason, isolated};
  if (finding.wants_sample)
    verdict.reason =
        "provisional: it goes wrong on some ranges of input, and no sample shows the real one";
  supervisor_.Remember(candidate, scope, verdict);
  if (!finding.ok()) Log(candidate, {finding});
  return verdicts_[candidate.name] = verdict;
}

// Samples without golden outputs are left out, or every new input would cost a validation.
std::string Validator::ScopeOfResults() const {
  std::string golden;
  for (const ValidationSample& sample : options_.samples) {
    for (const std::string& output : sample.golden_outputs) golden += Fingerprint(output);
  }
  return FingerprintOfAll(
      {entry_.signature, options_.revision, golden, options_.judge ? "judged" : ""});
}

std::string Validator::ScopeOfLayout() const {
  std::string shapes;
  for (const auto& [position, shape] : venue_.shapes) {
    absl::StrAppend(&shapes, position, ":");
    for (const int dim : shape) absl::StrAppend(&shapes, dim, ",");
  }
  return FingerprintOfAll({entry_.signature, shapes});
}

void Validator::PassOnWarnings() {
  for (const std::string& warning : examiner_.TakeWarnings()) supervisor_.Warn(warning);
  for (size_t index = 0; index < plan_.outputs.size(); ++index) {
    bool is_used = false;
    for (size_t i = 0; i < entry_.outputs.size(); ++i) {
      is_used |= plan_.outputs[index].Matches(i, entry_.outputs[i].name);
    }
    if (is_used) continue;
    supervisor_.Warn(absl::StrCat("validation.outputs[", index, "] matches none of the outputs"));
  }
}

// Choosing.

std::vector<Candidate> Validator::Rank(std::vector<Candidate> candidates) {
  if (!plan_.picks_fastest) return candidates;
  std::vector<Candidate> ranked;
  for (Assessment& one : Assess(std::move(candidates), Effort::kAsNeeded)) {
    ranked.push_back(std::move(one.candidate));
  }
  return ranked;
}

std::vector<Validator::Assessment> Validator::Assess(std::vector<Candidate> candidates,
                                                     Effort effort) {
  std::vector<Assessment> all;
  all.reserve(candidates.size());
  std::vector<Assessment*> field;
  for (Candidate& candidate : candidates) {
    std::optional<Verdict> verdict = FindVerdict(candidate, effort);
    Assessment& one = all.emplace_back(Assessment{std::move(candidate), std::move(verdict)});
    if (!one.has_failed()) field.push_back(&one);
  }
  const bool is_moot = field.size() == 1 && effort == Effort::kAsNeeded && plan_.event_file.empty();
  if (!field.empty() && !is_moot) Measure(field, effort);
  return InOrder(std::move(all), plan_.expected_runs);
}

void Validator::Measure(const std::vector<Assessment*>& field, Effort effort) {
  const auto recall = [&] {
    if (effort == Effort::kMeasureAfresh) return false;
    const std::vector<Measurement> known =
        supervisor_.RecallMeasurements(CandidatesOf(field), ScopeOfLayout());
    for (size_t i = 0; i < known.size(); ++i) field[i]->measurement = known[i];
    return !known.empty();
  };
  if (recall() || effort == Effort::kRecallOnly || venue_.cancelled) return;
  // One lock for all models, since two races at once would spoil each other.
  const Turn turn(supervisor_.options().state_dir, "timing",
                  examiner_.Allowance() + plan_.timing_budget, venue_.cancelled);
  if (!recall() && !venue_.cancelled) RunRace(field);
}

void Validator::RunRace(const std::vector<Assessment*>& field) {
  const std::vector<Trial>& trials = examiner_.reference().trials();
  const RaceRules rules = {
      examiner_.Allowance(), plan_.timing_budget, plan_.expected_runs,
      [this](const Candidate& candidate, const TensorCopies& first, const TensorCopies& later) {
        return examiner_.FindChange(candidate, 0, first, later);
      }};
  const auto race = [&](const std::vector<Candidate>& candidates) {
    return Race(venue_, candidates, trials.empty() ? nullptr : &trials.front().inputs,
                entry_.outputs.size(), rules);
  };
  std::vector<RaceResult> results = race(CandidatesOf(field));
  // Memory is shortest when all are set up at once.
  for (size_t i = 0; i < field.size() && !venue_.cancelled; ++i) {
    if (results[i].finding.was_killed()) results[i] = race({field[i]->candidate}).front();
  }
  if (venue_.cancelled) return;
  PassOnWarnings();
  for (size_t i = 0; i < field.size(); ++i) {
    const Candidate& candidate = field[i]->candidate;
    const RaceResult& result = results[i];
    if (result.finding.ok()) {
      field[i]->measurement = result.measurement;
      supervisor_.Remember(candidate, ScopeOfLayout(), result.measurement);
      Log(candidate, result);
    } else if (!candidate.is_cpu()) {
      field[i]->verdict = Conclude(candidate, result.finding);
    } else {
      // They stay the last resort, and later launches need not find that out again.
      field[i]->measurement = {candidate.name, {}, kNever};
      supervisor_.Remember(candidate, ScopeOfLayout(), *field[i]->measurement);
    }
  }
}

void Validator::Log(const Candidate& candidate, const RaceResult& result) {
  if (plan_.event_file.empty()) return;
  const absl::Status status = LogTrial(plan_.event_file, candidate, result);
  if (!status.ok()) supervisor_.Warn(absl::StrCat("an event was not stored: ", status.message()));
}

}  // namespace gearbox
