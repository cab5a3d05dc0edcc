#include "acceleration/validation/assessor.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "acceleration/validation/benchmark_events.h"
#include "base/file_lock.h"

namespace gearbox {
namespace {

constexpr std::chrono::milliseconds kLockSlice(20);
// Another process that holds a lock for this long beyond its deadlines is taken to be stopped.
constexpr std::chrono::seconds kLockGrace(30);

// Waits for any other process that is doing the same work. Where there is no lock to be had, the
// work is merely done twice.
class WorkLock {
 public:
  WorkLock(const std::string& state_dir, const std::string& name,
           std::chrono::nanoseconds time_limit, const TrialConfig& config)
      : path_(absl::StrCat(state_dir, "/locks/", name)) {
    if (state_dir.empty()) return;
    const auto deadline = std::chrono::steady_clock::now() + time_limit + kLockGrace;
    config.waiting.Start();
    do {
      lock_ = FileLock::Take(path_, kLockSlice);
    } while (absl::IsDeadlineExceeded(lock_.status()) && !config.cancelled &&
             std::chrono::steady_clock::now() < deadline);
    config.waiting.Stop();
  }
  WorkLock(const WorkLock&) = delete;
  WorkLock& operator=(const WorkLock&) = delete;
  ~WorkLock() {
    if (lock_.ok()) RemoveFile(path_);
  }

 private:
  std::string path_;
  absl::StatusOr<FileLock> lock_;
};

InterpreterParts WithCaches(InterpreterParts parts, LaunchContext& launch) {
  parts.plugin_context.cache_directory = launch.ContextFor({}).cache_directory;
  return parts;
}

}  // namespace

Assessor::Assessor(LaunchContext& launch, VerdictBook& book, EntryShapes graph,
                   ReferenceModel model)
    : launch_(launch),
      book_(book),
      graph_(std::move(graph)),
      model_(std::move(model)),
      config_{
          WithCaches(model_.parts, launch),
          model_.inputs.entry.signature,
          model_.inputs.shapes,
          book.OptionsFor(graph_.entry).child_program,
          book.plan().in_process,
          [&launch](const Candidate& candidate) { return launch.MarkForValidation(candidate); }},
      tester_(config_, model_.inputs.entry, book.plan(), book.OptionsFor(graph_.entry)) {}

bool Assessor::IsFor(const EntryShapes& graph) const {
  return graph.entry.signature == graph_.entry.signature && graph.shapes == graph_.shapes;
}

std::optional<Verdict> Assessor::Validate(const Candidate& candidate) {
  if (std::optional<Verdict> known = book_.Recall(candidate, graph_)) return known;
  const WorkLock lock(launch_.verdicts().state_dir(), book_.PassKey(candidate, graph_),
                      2 * tester_.TimeLimit(), config_);
  if (std::optional<Verdict> known = book_.Recall(candidate, graph_)) return known;
  if (config_.cancelled) return std::nullopt;
  book_.BeginAttempt(candidate, graph_);
  // An app may give other samples at each launch, and the seeded inputs have been tried before.
  if (book_.HasSampledPass(candidate, graph_)) tester_.SkipSeededInputs();
  const TrialResult result = Test(candidate);
  if (config_.cancelled) return std::nullopt;
  Verdict verdict = Conclude(candidate, result);
  book_.EndAttempt(candidate, graph_);
  return verdict;
}

TrialResult Assessor::Test(const Candidate& candidate) {
  const TracedStep step = launch_.TraceStep("validate", candidate.name);
  TrialResult result = tester_.Test(candidate);
  if (!config_.cancelled) PassOnWarnings();
  return result;
}

Verdict Assessor::Conclude(const Candidate& candidate, const TrialResult& result) {
  if (!result.ok()) Log(candidate, {result});
  return book_.Store(candidate, graph_, result);
}

void Assessor::PassOnWarnings() {
  for (const std::string& warning : tester_.TakeWarnings()) launch_.log().Warn(warning);
  if (!book_.IsSampled(graph_.entry)) return;
  const std::vector<ValidationPlan::OutputRule>& rules = book_.plan().outputs;
  const std::vector<Port>& outputs = model_.inputs.entry.outputs;
  for (size_t index = 0; index < rules.size(); ++index) {
    bool is_used = false;
    for (size_t i = 0; i < outputs.size(); ++i) is_used |= rules[index].Matches(i, outputs[i].name);
    if (is_used) continue;
    launch_.log().Warn(absl::StrCat("validation.outputs[", index, "] matches none of the outputs"));
  }
}

std::vector<Assessment> Assessor::Assess(const std::vector<const Candidate*>& candidates,
                                         Effort effort) {
  std::vector<Assessment> all;
  all.reserve(candidates.size());
  for (const Candidate* candidate : candidates) {
    all.push_back({candidate, book_.Validates(*candidate) ? Validate(*candidate) : std::nullopt});
  }
  // Only the measurements are recalled, since a verdict that is not stored would be lost.
  const auto is_known = [&] {
    if (config_.cancelled) return true;
    if (effort == Effort::kMeasureAfresh) return false;
    std::vector<const Candidate*> passed;
    for (const Assessment& one : all) {
      if (!one.has_failed()) passed.push_back(one.candidate);
    }
    const std::vector<Assessment> known = book_.RecallAssessments(passed, graph_);
    auto next = known.begin();
    for (Assessment& one : all) {
      if (!one.has_failed()) one = *next++;
    }
    return book_.IsComplete(all);
  };
  if (is_known()) return all;
  // One lock for all models, since two measurements at once would spoil each other.
  const WorkLock lock(launch_.verdicts().state_dir(), "timing",
                      tester_.TimeLimit() + book_.plan().timing_budget, config_);
  if (is_known()) return all;
  // Any of them may hang, but a launch asks about all.
  book_.BeginAttempt(*candidates.front(), graph_);
  Measure(all);
  if (!config_.cancelled) book_.EndAttempt(*candidates.front(), graph_);
  return all;
}

void Assessor::Measure(std::vector<Assessment>& all) {
  std::vector<Assessment*> passed;
  std::vector<Candidate> candidates;
  for (Assessment& one : all) {
    if (one.has_failed()) continue;
    passed.push_back(&one);
    candidates.push_back(*one.candidate);
  }
  if (passed.empty()) return;
  const TracedStep step = launch_.TraceStep("time candidates", "");
  const std::vector<Trial>& trials = tester_.reference().trials();
  const TimingRules rules = {
      tester_.TimeLimit(), book_.plan().timing_budget, book_.plan().expected_runs,
      [this](const Candidate& candidate, const TensorCopies& first, const TensorCopies& later) {
        return book_.Validates(candidate) ? tester_.FindChange(candidate, 0, first, later)
                                          : std::nullopt;
      }};
  const auto benchmark = [&](const std::vector<Candidate>& some) {
    return BenchmarkCandidates(config_, some, trials.empty() ? nullptr : &trials.front().inputs,
                               model_.inputs.entry.outputs.size(), rules);
  };
  std::vector<TimingResult> results = benchmark(candidates);
  // Memory is shortest when all are set up at once.
  for (size_t i = 0; i < passed.size() && !config_.cancelled; ++i) {
    if (results[i].trial.is_transient) results[i] = benchmark({candidates[i]}).front();
  }
  if (config_.cancelled) return;
  PassOnWarnings();
  for (size_t i = 0; i < passed.size(); ++i) {
    const Candidate& candidate = *passed[i]->candidate;
    const TimingResult& result = results[i];
    if (result.trial.ok()) {
      passed[i]->measurement = result.measurement;
      book_.Store(candidate, graph_, result.measurement);
      Log(candidate, result);
    } else if (result.trial.is_transient) {
      launch_.log().Warn(absl::StrCat(candidate.name, " was not timed: ", result.trial.reason));
    } else if (!candidate.is_cpu()) {
      passed[i]->verdict = Conclude(candidate, result.trial);
    } else {
      // They stay the last resort, and later launches need not find that out again.
      passed[i]->measurement = {candidate.name, {}, Assessment::kNever};
      book_.Store(candidate, graph_, *passed[i]->measurement);
    }
  }
}

void Assessor::Log(const Candidate& candidate, const TimingResult& result) {
  if (book_.plan().event_file.empty()) return;
  const absl::Status status = LogTrial(book_.plan().event_file, candidate, result);
  if (!status.ok()) launch_.log().Warn(absl::StrCat("an event was not stored: ", status.message()));
}

}  // namespace gearbox
