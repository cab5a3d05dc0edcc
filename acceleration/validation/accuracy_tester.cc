#include "acceleration/validation/accuracy_tester.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "acceleration/validation/replay_checker.h"
#include "base/statistics.h"

namespace gearbox {
namespace {

// A candidate may be this much slower than the CPU kernels without passing the default deadline.
constexpr int kSlowestRatio = 20;
// Runs beyond the required ones stop at this time, or when they would endanger the deadline.
constexpr std::chrono::seconds kLongestOptionalRuns(2);
// Even required runs stop at this time, so that a slow candidate passes while the app still waits.
// What they would have covered is checked in production.
constexpr std::chrono::seconds kLongestRequiredRuns(15);
constexpr int kDeadlineMargin = 4;
// A candidate this quick also does a burst of runs, for faults that come late.
constexpr std::chrono::milliseconds kQuickRun(2);
// An error in a logit matters by its size alone, however near to 0 the logits are.
constexpr double kUsualLogit = 10;
// An error beyond this share comes of the range of half precision, and not of its rounding.
constexpr double kGrossError = 0.25;

bool SameBytes(const TensorCopies& a, const TensorCopies& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const TensorCopy& x, const TensorCopy& y) { return x.HasSameBytes(y); });
}

// Half precision may overflow on ranges that the app never has. And how far a lower one is off on
// noise says little of real inputs, which are all that a budget is for.
bool IsJudged(const Trial& trial, Precision precision, const ValidationPlan& plan) {
  if (plan.BudgetAt(precision) > 0) return trial.is_sample;
  return precision == Precision::kSingle || !trial.is_unusual;
}

}  // namespace

// Judges what one candidate gave for the trials.
//
// An output that follows a probe may be far from the reference on an honest back end. If it is, the
// candidate runs again and shows its probes. Those must be near the reference, and the outputs
// must be what the CPU kernels make of those very values.
class AccuracyTester::OutputComparison {
 public:
  OutputComparison(AccuracyTester& tester, const Candidate& candidate,
                   const std::vector<TensorCopies>& results)
      : tester_(tester),
        candidate_(candidate),
        reference_(*tester.reference_),
        precision_(PrecisionOf(candidate)),
        sensitivity_(reference_.SensitivityAt(precision_)),
        results_(results),
        reruns_(reference_, precision_, {}, results),
        rules_(
            OutputRules(tester.entry_, sensitivity_, tester.plan_, tester.options_, precision_)) {
    for (size_t output = 0; output < rules_.size(); ++output) {
      std::vector<double> magnitudes;
      for (const Trial& trial : reference_.trials()) {
        if (trial.is_unusual || trial.cpu_outputs.empty()) continue;
        magnitudes.push_back(Magnitude(trial.cpu_outputs[output]));
      }
      rules_[output].usual_magnitude = Median(std::move(magnitudes));
    }
  }

  // Null if it is right.
  std::optional<TrialResult> FindFault() {
    doubts_.clear();
    for (size_t index = 0; index < results_.size(); ++index) {
      if (!IsJudged(reference_.trials()[index], precision_, tester_.plan_)) {
        if (reference_.is_stateful()) break;
        continue;
      }
      if (const auto fault = JudgeDirectly(index)) return Wrong(index, *fault);
    }
    return doubts_.empty() ? std::nullopt : SettleDoubts();
  }

  // A model may draw random numbers, or have a custom op that does not repeat itself. Returns
  // whether there are outputs in which the CPU kernels differ from themselves.
  bool IgnoreRandomOutputs() {
    const absl::StatusOr<TensorCopies> again = reruns_.Replay(0, 0, 0);
    const TensorCopies& first = reference_.trials().front().cpu_outputs;
    bool has_any = false;
    for (size_t i = 0; again.ok() && i < first.size(); ++i) {
      if ((*again)[i].HasSameBytes(first[i]) || rules_[i].judge) continue;
      rules_[i] = AcceptAnything();
      has_any = true;
    }
    return has_any;
  }

  // Whether it is far off on inputs that it is not judged on.
  bool DependsOnRange() const {
    ComparisonRule gross;
    gross.tolerance.relative = kGrossError;
    gross.max_error = tester_.plan_.BudgetAt(precision_);
    for (size_t index = 0; index < results_.size(); ++index) {
      const Trial& trial = reference_.trials()[index];
      if (IsJudged(trial, precision_, tester_.plan_)) continue;
      for (size_t i = 0; i < trial.cpu_outputs.size(); ++i) {
        if (Compare(results_[index][i], trial.cpu_outputs[i], gross)) return true;
      }
    }
    return false;
  }

 private:
  struct Doubt {
    size_t trial;
    std::vector<ComparisonRule> rules;  // Those of outputs that are in no doubt accept anything.
  };

  static ComparisonRule AcceptAnything() {
    ComparisonRule rule;
    rule.tolerance.ignore = true;
    return rule;
  }

  TrialResult Wrong(size_t trial, const std::string& fault) const {
    return {Outcome::kWrong, absl::StrCat("in ", reference_.trials()[trial].label, ": ", fault), "",
            Stage::kRun};
  }

  std::optional<std::string> CompareWith(const TensorCopies& expected, size_t trial,
                                         const std::vector<ComparisonRule>& rules) {
    return CompareRun(
        results_[trial], expected, rules,
        [&](int round, int strength) { return reruns_.Replay(trial, round, strength); },
        &reference_.trials()[trial].cpu_outputs);
  }

  std::optional<std::string> JudgeDirectly(size_t index) {
    const Trial& trial = reference_.trials()[index];
    std::vector<ComparisonRule> firm = rules_;
    for (ComparisonRule& rule : firm) {
      rule.may_widen_given = trial.is_unusual;
      if (trial.is_sample && rule.tolerance.is_given()) rule.usual_magnitude = 0;
    }
    if (!trial.golden_outputs.empty()) return CompareWith(trial.golden_outputs, index, firm);
    if (trial.cpu_outputs.empty()) return std::nullopt;
    Doubt doubt{index, std::vector<ComparisonRule>(firm.size(), AcceptAnything())};
    bool has_doubt = false;
    for (size_t i = 0; i < firm.size(); ++i) {
      if (!sensitivity_.outputs[i].follows_probe) continue;
      const auto mismatch = Compare(results_[index][i], trial.cpu_outputs[i], firm[i]);
      if (mismatch && !mismatch->may_be_rounding) return mismatch->reason;
      if (mismatch) doubt.rules[i] = firm[i];
      has_doubt |= mismatch.has_value();
      firm[i] = AcceptAnything();
    }
    if (has_doubt) doubts_.push_back(std::move(doubt));
    return CompareWith(trial.cpu_outputs, index, firm);
  }

  std::optional<TrialResult> SettleDoubts() {
    const TrialOutputs again =
        tester_.RunTrials(candidate_, sensitivity_.probes, doubts_.back().trial + 1);
    const Outcome outcome = again.result.outcome;
    if (outcome == Outcome::kCrashed || outcome == Outcome::kTimedOut ||
        again.result.is_transient) {
      return again.result;
    }
    ReferenceReplay guided(reference_, precision_, sensitivity_.probes, again.tensors);
    const std::vector<ComparisonRule> at_probes = ProbeRules(again.tensors);
    for (const Doubt& doubt : doubts_) {
      const bool was_shown = doubt.trial < again.tensors.size();
      std::optional<std::string> fault;
      if (was_shown) fault = JudgeByProbes(doubt, again.tensors[doubt.trial], at_probes, guided);
      // Showing its probes may have made it compute otherwise, and then they vouch for nothing.
      if (!fault && !(was_shown && Agree(doubt, again.tensors[doubt.trial]))) {
        fault = JudgeWithoutProbes(doubt);
      }
      if (fault) return Wrong(doubt.trial, *fault);
    }
    return std::nullopt;
  }

  // This is lenient, so it is only for a result that the candidate gives every time.
  std::optional<std::string> JudgeWithoutProbes(const Doubt& doubt) {
    if (!second_outputs_)
      second_outputs_ = tester_.RunTrials(candidate_, {}, doubts_.back().trial + 1).tensors;
    if (doubt.trial < second_outputs_->size()) {
      auto change = tester_.FindDisagreement(candidate_, doubt.trial, results_[doubt.trial],
                                             (*second_outputs_)[doubt.trial]);
      if (change) return change;
    }
    return CompareWith(reference_.trials()[doubt.trial].cpu_outputs, doubt.trial, doubt.rules);
  }

  std::vector<ComparisonRule> ProbeRules(const std::vector<TensorCopies>& shown) const {
    std::vector<ComparisonRule> rules;
    for (const Probe& probe : sensitivity_.probes) {
      const size_t position = rules_.size() + rules.size();
      std::vector<double> magnitudes;
      for (const TensorCopies& tensors : shown) {
        if (tensors[position].numbers().is_float())
          magnitudes.push_back(Magnitude(tensors[position]));
      }
      ComparisonRule& rule = rules.emplace_back();
      rule.label = absl::StrCat("the inner tensor ", probe.tensor_index);
      rule.precision = precision_;
      rule.step = probe.step;
      if (probe.feeds_decision) rule.max_error = tester_.plan_.BudgetAt(precision_);
      rule.usual_magnitude = probe.feeds_decision ? Median(std::move(magnitudes)) : kUsualLogit;
    }
    return rules;
  }

  std::optional<std::string> JudgeByProbes(const Doubt& doubt, const TensorCopies& shown,
                                           const std::vector<ComparisonRule>& at_probes,
                                           ReferenceReplay& guided) const {
    const absl::StatusOr<TensorCopies> expected = guided.Replay(doubt.trial, 0, 0);
    if (!expected.ok()) {
      return absl::StrCat("the CPU kernels refuse its inner values: ", expected.status().message());
    }
    std::vector<ComparisonRule> rules = doubt.rules;
    for (size_t i = 0; i < rules.size(); ++i) {
      rules[i].is_unstable = sensitivity_.outputs[i].follows_hidden_decision;
    }
    rules.insert(rules.end(), at_probes.begin(), at_probes.end());
    return CompareRun(shown, *expected, rules, [&](int round, int strength) {
      return guided.Replay(doubt.trial, round, strength);
    });
  }

  bool Agree(const Doubt& doubt, const TensorCopies& shown) const {
    for (size_t i = 0; i < doubt.rules.size(); ++i) {
      if (Compare(results_[doubt.trial][i], shown[i], doubt.rules[i])) return false;
    }
    return true;
  }

  AccuracyTester& tester_;
  const Candidate& candidate_;
  Reference& reference_;
  const Precision precision_;
  const Sensitivity sensitivity_;
  const std::vector<TensorCopies>& results_;
  ReferenceReplay reruns_;
  std::vector<ComparisonRule> rules_;
  std::vector<Doubt> doubts_;
  std::optional<std::vector<TensorCopies>> second_outputs_;
};

TrialResult AccuracyTester::Test(const Candidate& candidate) {
  if (reference_ != nullptr && !reference_->has_seeded_inputs() && !skips_seeded_inputs_) {
    reference_.reset();
  }
  TrialOutputs outputs = RunTrials(candidate, {}, std::nullopt);
  skips_seeded_inputs_ = false;
  if (!outputs.result.ok()) return outputs.result;
  OutputComparison comparison(*this, candidate, outputs.tensors);
  std::optional<TrialResult> fault = comparison.FindFault();
  if (fault && fault->outcome == Outcome::kWrong && comparison.IgnoreRandomOutputs()) {
    fault = comparison.FindFault();
  }
  if (fault) {
    fault->why_not_isolated = outputs.result.why_not_isolated;
    return *std::move(fault);
  }
  const std::vector<Trial>& trials = reference_->trials();
  TrialResult& result = outputs.result;
  const bool depends_on_range = comparison.DependsOnRange();
  result.is_provisional = depends_on_range && !trials.front().is_sample;
  result.coverage = CoverageOf(candidate, outputs.tensors.size(), result.is_provisional);
  const auto tried = absl::MakeConstSpan(trials).first(outputs.tensors.size());
  const auto is_unusual = [](const Trial& trial) { return trial.is_unusual; };
  if (!depends_on_range && std::any_of(tried.begin(), tried.end(), is_unusual)) {
    result.coverage.push_back(coverage::kWideRanges);
  }
  return result;
}

coverage::Items AccuracyTester::CoverageOf(const Candidate& candidate, size_t trials,
                                           bool is_provisional) const {
  coverage::Items items;
  // Those that could not be used too, or every launch would try them again.
  for (const ValidationSample& sample : options_.samples) {
    items.push_back(coverage::Sample(sample.inputs));
  }
  const Precision precision = PrecisionOf(candidate);
  size_t compared = 0;
  for (const Trial& trial : absl::MakeConstSpan(reference_->trials()).first(trials)) {
    const bool is_judged = IsJudged(trial, precision, plan_);
    if (!is_judged && reference_->is_stateful()) break;
    const bool has_reference = !trial.cpu_outputs.empty() || !trial.golden_outputs.empty();
    if (!has_reference || !is_judged) continue;
    if (trial.is_sample) items.push_back(coverage::kAnySample);
    coverage::Shapes shapes;
    bool has_values = trial.inputs.empty();
    for (size_t position = 0; position < trial.inputs.size(); ++position) {
      const TensorCopy& input = trial.inputs[position];
      shapes.Add(input.shape);
      has_values |= !input.bytes.empty();
      if (precision == Precision::kSingle || is_provisional) continue;
      if (const auto range = coverage::Range(position, input.numbers())) items.push_back(*range);
      for (const coverage::Level& level : coverage::Level::Of(position, input.numbers())) {
        items.push_back(level.item());
      }
    }
    if (has_values && ++compared == 1)
      items.insert(items.end(), {shapes.exact(), shapes.size_class()});
  }
  if (compared > 1) items.push_back(coverage::kRuns);
  return items;
}

std::optional<std::string> AccuracyTester::FindChange(const Candidate& candidate, size_t trial,
                                                      const TensorCopies& first,
                                                      const TensorCopies& later) {
  if (reference_->is_stateful() || candidate.is_cpu()) return std::nullopt;
  return FindDisagreement(candidate, trial, first, later);
}

std::optional<std::string> AccuracyTester::FindDisagreement(const Candidate& candidate,
                                                            size_t trial, const TensorCopies& first,
                                                            const TensorCopies& later) {
  const TensorCopies& cpu = reference_->trials()[trial].cpu_outputs;
  if (cpu.empty() || SameBytes(first, later)) return std::nullopt;
  if (later.size() != cpu.size()) return "it gave the wrong number of outputs";
  const Precision precision = PrecisionOf(candidate);
  const std::vector<ComparisonRule> rules =
      OutputRules(entry_, reference_->SensitivityAt(precision), plan_, {}, precision);
  std::optional<Mismatch> mismatch;
  for (size_t i = 0; i < cpu.size() && !mismatch; ++i) {
    TensorCopy earlier = first[i];
    earlier.scale = cpu[i].scale;
    earlier.zero_point = cpu[i].zero_point;
    mismatch = Compare(later[i], earlier, rules[i]);
  }
  if (!mismatch) return std::nullopt;
  const std::vector<TensorCopies> no_probes(trial + 1);
  const absl::StatusOr<TensorCopies> again =
      ReferenceReplay(*reference_, precision, {}, no_probes).Replay(trial, 0, 0);
  if (!again.ok() || !SameBytes(*again, cpu)) return std::nullopt;
  return absl::StrCat("it gave two answers to one input; with the first as the reference, ",
                      mismatch->reason);
}

const Reference& AccuracyTester::reference() {
  if (reference_ == nullptr) {
    reference_ = std::make_unique<Reference>(config_, entry_, plan_, options_.samples,
                                             !skips_seeded_inputs_);
    warnings_ = reference_->warnings();
  }
  return *reference_;
}

TrialProcess::Duration AccuracyTester::TimeLimit() {
  if (plan_.timeout) return *plan_.timeout;
  if (!set_up_limit_) set_up_limit_ = DefaultSetUpLimit(config_.parts);
  const TrialProcess::Duration for_runs =
      reference_ == nullptr ? TrialProcess::Duration() : kSlowestRatio * reference_->cpu_time();
  return *set_up_limit_ + for_runs;
}

AccuracyTester::TrialOutputs AccuracyTester::RunTrials(const Candidate& candidate,
                                                       const std::vector<Probe>& probes,
                                                       std::optional<size_t> count) {
  TrialOutputs outputs = RunTrialsOnce(candidate, probes, count);
  // The system kills for its own reasons, but seldom twice.
  if (outputs.result.is_transient && outputs.result.ending.signal)
    outputs = RunTrialsOnce(candidate, probes, count);
  return outputs;
}

AccuracyTester::TrialOutputs AccuracyTester::RunTrialsOnce(const Candidate& candidate,
                                                           const std::vector<Probe>& probes,
                                                           std::optional<size_t> count) {
  std::vector<int> shown;
  shown.reserve(probes.size());
  for (const Probe& probe : probes) shown.push_back(probe.tensor_index);
  TrialProcess process(config_, candidate, std::move(shown), TimeLimit());
  TrialOutputs outputs;
  bool may_refuse = false;
  if (process.SetUp()) {
    const std::vector<Trial>& trials = reference().trials();
    process.SetTimeLimit(TimeLimit());
    const TrialProcess::Duration stop =
        process.spent() +
        std::min<TrialProcess::Duration>(process.left() / kDeadlineMargin, kLongestOptionalRuns);
    for (size_t i = 0; i < count.value_or(trials.size()) && !config_.cancelled; ++i) {
      if (!count && i >= reference_->required_trials() && process.spent() > stop) break;
      if (!count && i > 0 && !plan_.timeout && process.spent() > kLongestRequiredRuns) break;
      // Without the CPU kernels, nothing says that seeded inputs are valid.
      may_refuse = !trials[i].is_sample && trials[i].cpu_outputs.empty();
      std::optional<TensorCopies> results =
          process.Run(trials[i].inputs, entry_.outputs.size() + probes.size(), trials[i].label);
      if (!results) break;
      for (size_t k = 0; k < trials[i].cpu_outputs.size(); ++k) {
        (*results)[k].scale = trials[i].cpu_outputs[k].scale;
        (*results)[k].zero_point = trials[i].cpu_outputs[k].zero_point;
      }
      outputs.tensors.push_back(*std::move(results));
    }
  }
  if (!count && !plan_.seeded_inputs && !outputs.tensors.empty() &&
      process.last_duration() < kQuickRun) {
    const std::optional<protocol::Reply> burst = process.Repeat();
    const size_t last = outputs.tensors.size() - 1;
    const auto change =
        burst ? FindChange(candidate, last, outputs.tensors[last], burst->tensors) : std::nullopt;
    if (change) process.Reject(*change);
  }
  process.TearDown();
  outputs.result = process.result();
  if (may_refuse && outputs.result.outcome == Outcome::kExecutionError &&
      !outputs.result.is_transient) {
    outputs.result.outcome = Outcome::kOk;
    outputs.result.reason.clear();
  }
  return outputs;
}

}  // namespace gearbox
