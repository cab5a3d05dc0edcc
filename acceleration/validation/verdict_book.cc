#include "acceleration/validation/verdict_book.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "acceleration/validation/timing.h"
#include "base/fingerprint.h"

namespace gearbox {
namespace {

using Clock = std::chrono::system_clock;

// What a back end lacks may be installed without any change in its stamp.
constexpr std::chrono::hours kMemoryOfAbsence(1);
constexpr uint32_t kAbandonedAttempts = 2;
constexpr std::chrono::minutes kBetweenChances(10);

bool HasOwnCriteria(const ValidationOptions& options) {
  const auto is_golden = [](const ValidationSample& one) { return !one.golden_outputs.empty(); };
  return options.judge || !options.revision.empty() ||
         std::any_of(options.samples.begin(), options.samples.end(), is_golden);
}

std::string ScopeOf(const EntryShapes& graph) {
  coverage::Shapes shapes;
  for (const auto& [position, dims] : graph.shapes) shapes.Add(dims);
  return absl::StrCat("shapes ", shapes.exact(), " of ", graph.entry.signature);
}

bool IsOlderThan(const CandidateHistory& entry, Clock::duration age) {
  return entry.changed_at != Clock::time_point() &&
         std::chrono::abs(Clock::now() - entry.changed_at) > age;
}

bool Contains(const coverage::Items& items, uint64_t item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

void Append(const coverage::Items& items, coverage::Items& all) {
  for (const uint64_t item : items) {
    if (!Contains(all, item)) all.push_back(item);
  }
}

}  // namespace

VerdictBook::VerdictBook(LaunchContext& launch, const ValidationOptions& options,
                         std::string sampled_signature)
    : launch_(launch),
      store_(launch.verdicts()),
      options_(options),
      without_samples_{{}, options.judge, options.child_program, options.revision},
      sampled_signature_(std::move(sampled_signature)),
      plan_(ValidationPlan::From(launch.settings())) {}

bool VerdictBook::Validates(const Candidate& candidate) const {
  return !candidate.is_cpu() && (plan_.validates_all || launch_.ProtectionOf(candidate).validates);
}

const ValidationOptions& VerdictBook::OptionsFor(const EntryPoint& entry) const {
  return IsSampled(entry) ? options_ : without_samples_;
}

// Keys.

std::string VerdictBook::PassKey(const Candidate& candidate, const EntryPoint& entry) {
  const ValidationOptions& options = OptionsFor(entry);
  std::string golden;
  for (const ValidationSample& sample : options.samples) {
    for (const std::string& output : sample.golden_outputs) golden += Fingerprint(output);
  }
  return store_.VerdictKeyOf(candidate, FingerprintOfAll({entry.signature, options.revision, golden,
                                                          options.judge ? "judged" : ""}));
}

std::string VerdictBook::LayoutKey(const Candidate& candidate, const EntryShapes& graph) {
  return store_.VerdictKeyOf(candidate, ScopeOf(graph));
}

std::string VerdictBook::MeasurementKey(const Candidate& candidate, const EntryShapes& graph) {
  const Candidate* other = candidate.for_leftovers.get();
  return FingerprintOfAll(
      {store_.KeyOf(candidate), other == nullptr ? "" : store_.KeyOf(*other), ScopeOf(graph)});
}

std::string VerdictBook::AttemptKey(const Candidate& candidate, const EntryShapes& graph) {
  return store_.VerdictKeyOf(candidate, "attempts at " + graph.entry.signature);
}

// Verdicts.

bool VerdictBook::CoversSamples(const CandidateHistory& pass, const EntryPoint& entry) const {
  const std::vector<ValidationSample>& samples = OptionsFor(entry).samples;
  return std::all_of(samples.begin(), samples.end(), [&](const ValidationSample& sample) {
    return Contains(pass.coverage, coverage::Sample(sample.inputs));
  });
}

std::optional<Verdict> VerdictBook::Recall(const Candidate& candidate, const EntryShapes& graph) {
  // This takes no child to find out.
  if (const absl::Status linked = CheckLinked(candidate, *launch_.options().registry);
      !linked.ok()) {
    return Verdict{candidate.name, Outcome::kUnavailable, std::string(linked.message())};
  }
  // Failures first, since a pass may be older.
  for (const std::string& key :
       {store_.VerdictKeyOf(candidate), LayoutKey(candidate, graph), PassKey(candidate, graph)}) {
    const CandidateHistory entry = store_.Get(key);
    if (!entry.outcome || (!entry.is_failure() && !CoversSamples(entry, graph.entry)) ||
        (entry.outcome == Outcome::kUnavailable && IsOlderThan(entry, kMemoryOfAbsence))) {
      continue;
    }
    Verdict verdict = {candidate.name, *entry.outcome, entry.reason, entry.isolated,
                       /*remembered=*/true};
    launch_.log().OnVerdict(verdict);
    return verdict;
  }
  return std::nullopt;
}

Verdict VerdictBook::Store(const Candidate& candidate, const EntryShapes& graph,
                           const TrialResult& result) {
  Verdict verdict = {candidate.name, result.outcome, result.reason,
                     result.why_not_isolated.empty()};
  if (result.is_transient) {
    verdict.outcome = Outcome::kUnavailable;
    launch_.log().OnVerdict(verdict);
    return verdict;
  }
  if (!verdict.isolated) {
    launch_.log().Warn(absl::StrCat("validation is not isolated: ", result.why_not_isolated));
  }
  if (result.is_provisional) {
    verdict.reason =
        "provisional: it goes wrong on some ranges of input, so real inputs are checked first";
  }
  const Outcome outcome = result.outcome;
  std::string key = store_.VerdictKeyOf(candidate);
  if (outcome == Outcome::kOk ||
      (outcome == Outcome::kWrong && HasOwnCriteria(OptionsFor(graph.entry)))) {
    key = PassKey(candidate, graph);
  } else if (outcome == Outcome::kUnavailable || outcome == Outcome::kCompilationError ||
             outcome == Outcome::kNoNodes) {
    key = LayoutKey(candidate, graph);
  }
  store_.Update(key, candidate, [&](CandidateHistory& entry) {
    entry.outcome = outcome;
    entry.reason = verdict.reason;
    entry.isolated = verdict.isolated;
    entry.changed_at = {};
    Append(result.coverage, entry.coverage);
  });
  launch_.log().OnVerdict(verdict);
  return verdict;
}

bool VerdictBook::HasSampledPass(const Candidate& candidate, const EntryShapes& graph) {
  return Contains(CoverageOf(candidate, graph.entry), coverage::kAnySample);
}

coverage::Items VerdictBook::CoverageOf(const Candidate& candidate, const EntryPoint& entry) {
  return store_.Get(PassKey(candidate, entry)).coverage;
}

void VerdictBook::AddCoverage(const Candidate& candidate, const EntryPoint& entry,
                              const coverage::Items& items) {
  store_.Update(PassKey(candidate, entry), candidate,
                [&](CandidateHistory& pass) { Append(items, pass.coverage); });
}

// Measurements.

std::vector<Assessment> VerdictBook::RecallAssessments(
    const std::vector<const Candidate*>& candidates, const EntryShapes& graph) {
  std::vector<Assessment> all;
  std::vector<Measurement> measurements;
  bool has_all = true;
  for (const Candidate* candidate : candidates) {
    Assessment& one = all.emplace_back(Assessment{candidate});
    if (Validates(*candidate)) one.verdict = Recall(*candidate, graph);
    if (one.has_failed()) continue;
    one.measurement = store_.Get(MeasurementKey(*candidate, graph)).measurement;
    has_all &= one.measurement.has_value();
    if (!one.measurement) continue;
    one.measurement->candidate = candidate->name;
    one.measurement->remembered = true;
    measurements.push_back(*one.measurement);
  }
  if (has_all) {
    launch_.log().EditRecord([&](DecisionRecord& record) {
      if (record.measurements.empty()) record.measurements = measurements;
    });
  } else {
    for (Assessment& one : all) one.measurement.reset();
  }
  return all;
}

bool VerdictBook::IsComplete(const std::vector<Assessment>& assessments) const {
  int unmeasured = 0;
  for (const Assessment& one : assessments) {
    if (!one.verdict && Validates(*one.candidate)) return false;
    unmeasured += one.has_failed() || one.measurement ? 0 : 1;
  }
  // A candidate that has no rival is timed only for LiteRT's events.
  return unmeasured == 0 || (unmeasured == 1 && plan_.event_file.empty());
}

void VerdictBook::Store(const Candidate& candidate, const EntryShapes& graph,
                        const Measurement& times) {
  store_.Update(MeasurementKey(candidate, graph), candidate, [&](CandidateHistory& entry) {
    entry.measurement = times;
    entry.changed_at = {};
  });
  launch_.log().EditRecord([&](DecisionRecord& record) { record.measurements.push_back(times); });
}

// Attempts.

void VerdictBook::BeginAttempt(const Candidate& candidate, const EntryShapes& graph) {
  if (WasAbandoned(candidate, graph)) return;
  store_.Update(AttemptKey(candidate, graph), candidate, [](CandidateHistory& entry) {
    ++entry.attempts;
    entry.changed_at = {};
  });
}

void VerdictBook::EndAttempt(const Candidate& candidate, const EntryShapes& graph) {
  store_.Erase(AttemptKey(candidate, graph));
}

bool VerdictBook::WasAbandoned(const Candidate& candidate, const EntryShapes& graph) {
  return store_.Get(AttemptKey(candidate, graph)).attempts >= kAbandonedAttempts;
}

void VerdictBook::NoteAbandoned(const Candidate& candidate, const EntryShapes& graph) {
  store_.Update(AttemptKey(candidate, graph), candidate, [](CandidateHistory& entry) {
    entry.attempts = kAbandonedAttempts;
    entry.changed_at = {};
  });
}

bool VerdictBook::TakeAnotherChance(const Candidate& candidate, const EntryShapes& graph) {
  if (!IsOlderThan(store_.Get(AttemptKey(candidate, graph)), kBetweenChances)) return false;
  NoteAbandoned(candidate, graph);
  return true;
}

std::vector<Assessment> InOrder(const std::vector<Assessment>& all, int64_t expected_runs) {
  std::vector<Assessment> ordered;
  std::vector<size_t> measured;
  std::vector<size_t> unmeasured;
  std::vector<Measurement> measurements;
  for (size_t index = 0; index < all.size(); ++index) {
    if (all[index].has_failed()) {
      ordered.push_back(all[index]);
    } else if (all[index].measurement) {
      measured.push_back(index);
      measurements.push_back(*all[index].measurement);
    } else {
      unmeasured.push_back(index);
    }
  }
  for (const size_t position : OrderBySpeed(measurements, expected_runs)) {
    ordered.push_back(all[measured[position]]);
  }
  for (const size_t index : unmeasured) ordered.push_back(all[index]);
  return ordered;
}

}  // namespace gearbox
