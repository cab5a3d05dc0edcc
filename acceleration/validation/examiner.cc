#include "acceleration/validation/examiner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "acceleration/validation/reviewer.h"

namespace gearbox {
namespace {

// The default deadline. A driver may compile a program for each node.
constexpr std::chrono::seconds kLeastAllowance(20);
constexpr std::chrono::seconds kAllowancePerNode(1);
constexpr int kMostNodesAllowedFor = 280;
// A candidate may be this much slower than the CPU kernels without passing the default deadline.
constexpr int kSlowestRatio = 20;
// Runs beyond the required ones stop at this time, or when they would endanger the deadline.
constexpr std::chrono::seconds kLongestOptionalRuns(2);
constexpr int kDeadlineMargin = 4;
// A candidate this quick also does a burst of runs, for faults that come late.
constexpr std::chrono::milliseconds kQuickRun(2);
// An error in a logit matters by its size alone, however near to 0 the logits are.
constexpr double kUsualLogit = 10;
// An error beyond this share comes of the range of half precision, and not of its rounding.
constexpr double kGrossError = 0.25;

double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

bool SameBytes(const TensorCopies& a, const TensorCopies& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const TensorCopy& x, const TensorCopy& y) { return x.bytes == y.bytes; });
}

int CountNodes(const EngineParts& parts) {
  const absl::StatusOr<std::unique_ptr<Engine>> cpu = Engine::Create(parts);
  int nodes = 0;
  for (size_t index = 0; cpu.ok() && index < (*cpu)->interpreter().subgraphs_size(); ++index) {
    nodes += (*cpu)->placement(static_cast<int>(index)).total_nodes;
  }
  return nodes;
}

}  // namespace

// The judging of one performance.
//
// An output that follows a probe may be far from the reference on an honest back end. If it is, the
// candidate performs again and shows its probes. Those must be near the reference, and the outputs
// must be what the CPU kernels make of those very values.
class Examiner::Hearing {
 public:
  Hearing(Examiner& examiner, const Candidate& candidate, const std::vector<TensorCopies>& results)
      : examiner_(examiner),
        candidate_(candidate),
        reference_(*examiner.reference_),
        precision_(PrecisionOf(candidate)),
        sensitivity_(reference_.SensitivityAt(precision_)),
        results_(results),
        reruns_(reference_, precision_, {}, results),
        yardsticks_(OutputYardsticks(examiner.entry_, sensitivity_, examiner.plan_,
                                     examiner.options_, precision_)) {
    for (size_t output = 0; output < yardsticks_.size(); ++output) {
      std::vector<double> magnitudes;
      for (const Trial& trial : reference_.trials()) {
        if (trial.is_unusual || trial.cpu_outputs.empty()) continue;
        magnitudes.push_back(Magnitude(trial.cpu_outputs[output]));
      }
      yardsticks_[output].usual_magnitude = Median(std::move(magnitudes));
    }
  }

  // Null if it is right.
  std::optional<Finding> Hold() {
    for (size_t index = 0; index < results_.size(); ++index) {
      if (reference_.trials()[index].is_unusual && precision_ == Precision::kHalf) {
        if (reference_.is_stateful()) break;
        continue;
      }
      if (const auto fault = JudgeDirectly(index)) return Wrong(index, *fault);
    }
    return doubts_.empty() ? std::nullopt : SettleDoubts();
  }

  // Whether it is far off on inputs that it is not judged on.
  bool DependsOnRange() const {
    Yardstick gross;
    gross.tolerance.relative = kGrossError;
    for (size_t index = 0; precision_ == Precision::kHalf && index < results_.size(); ++index) {
      const Trial& trial = reference_.trials()[index];
      for (size_t i = 0; trial.is_unusual && i < trial.cpu_outputs.size(); ++i) {
        if (Compare(results_[index][i], trial.cpu_outputs[i], gross)) return true;
      }
    }
    return false;
  }

 private:
  struct Doubt {
    size_t trial;
    std::vector<Yardstick> yardsticks;  // Those of outputs that are in no doubt accept anything.
  };

  static Yardstick AcceptAnything() {
    Yardstick yardstick;
    yardstick.tolerance.ignore = true;
    return yardstick;
  }

  Finding Wrong(size_t trial, const std::string& fault) const {
    return {Outcome::kWrong, absl::StrCat("in ", reference_.trials()[trial].label, ": ", fault), "",
            Stage::kRun};
  }

  std::optional<std::string> WeighAgainst(const TensorCopies& expected, size_t trial,
                                          const std::vector<Yardstick>& yardsticks) {
    return Weigh(
        results_[trial], expected, yardsticks,
        [&](int round, int strength) { return reruns_.Replay(trial, round, strength); },
        &reference_.trials()[trial].cpu_outputs);
  }

  std::optional<std::string> JudgeDirectly(size_t index) {
    const Trial& trial = reference_.trials()[index];
    std::vector<Yardstick> firm = yardsticks_;
    for (Yardstick& yardstick : firm) {
      yardstick.may_widen_given = trial.is_unusual;
      if (trial.is_sample && yardstick.tolerance.is_given()) yardstick.usual_magnitude = 0;
    }
    if (!trial.golden_outputs.empty()) return WeighAgainst(trial.golden_outputs, index, firm);
    if (trial.cpu_outputs.empty()) return std::nullopt;
    Doubt doubt{index, std::vector<Yardstick>(firm.size(), AcceptAnything())};
    bool has_doubt = false;
    for (size_t i = 0; i < firm.size(); ++i) {
      if (!sensitivity_.outputs[i].follows_probe) continue;
      const auto mismatch = Compare(results_[index][i], trial.cpu_outputs[i], firm[i]);
      if (mismatch && !mismatch->may_be_rounding) return mismatch->reason;
      if (mismatch) doubt.yardsticks[i] = firm[i];
      has_doubt |= mismatch.has_value();
      firm[i] = AcceptAnything();
    }
    if (has_doubt) doubts_.push_back(std::move(doubt));
    return WeighAgainst(trial.cpu_outputs, index, firm);
  }

  std::optional<Finding> SettleDoubts() {
    const Performance again =
        examiner_.Perform(candidate_, sensitivity_.probes, doubts_.back().trial + 1);
    const Outcome outcome = again.finding.outcome;
    if (outcome == Outcome::kCrashed || outcome == Outcome::kTimedOut) return again.finding;
    Rehearsal guided(reference_, precision_, sensitivity_.probes, again.results);
    const std::vector<Yardstick> at_probes = ProbeYardsticks(again.results);
    for (const Doubt& doubt : doubts_) {
      const bool was_shown = doubt.trial < again.results.size();
      std::optional<std::string> fault;
      if (was_shown) fault = JudgeByProbes(doubt, again.results[doubt.trial], at_probes, guided);
      // Showing its probes may have made it compute otherwise, and then they vouch for nothing.
      if (!fault && !(was_shown && Agree(doubt, again.results[doubt.trial]))) {
        fault = JudgeWithoutProbes(doubt);
      }
      if (fault) return Wrong(doubt.trial, *fault);
    }
    return std::nullopt;
  }

  // This is lenient, so it is only for a result that the candidate gives every time.
  std::optional<std::string> JudgeWithoutProbes(const Doubt& doubt) {
    if (!encore_) encore_ = examiner_.Perform(candidate_, {}, doubts_.back().trial + 1).results;
    if (doubt.trial < encore_->size()) {
      auto change = examiner_.FindDisagreement(candidate_, doubt.trial, results_[doubt.trial],
                                               (*encore_)[doubt.trial]);
      if (change) return change;
    }
    return WeighAgainst(reference_.trials()[doubt.trial].cpu_outputs, doubt.trial,
                        doubt.yardsticks);
  }

  std::vector<Yardstick> ProbeYardsticks(const std::vector<TensorCopies>& shown) const {
    std::vector<Yardstick> yardsticks;
    for (const Probe& probe : sensitivity_.probes) {
      const size_t position = yardsticks_.size() + yardsticks.size();
      std::vector<double> magnitudes;
      for (const TensorCopies& tensors : shown) {
        if (tensors[position].numbers().is_float())
          magnitudes.push_back(Magnitude(tensors[position]));
      }
      Yardstick& yardstick = yardsticks.emplace_back();
      yardstick.label = absl::StrCat("the inner tensor ", probe.tensor_index);
      yardstick.precision = precision_;
      yardstick.step = probe.step;
      yardstick.usual_magnitude =
          probe.feeds_decision ? Median(std::move(magnitudes)) : kUsualLogit;
    }
    return yardsticks;
  }

  std::optional<std::string> JudgeByProbes(const Doubt& doubt, const TensorCopies& shown,
                                           const std::vector<Yardstick>& at_probes,
                                           Rehearsal& guided) const {
    const absl::StatusOr<TensorCopies> expected = guided.Replay(doubt.trial, 0, 0);
    if (!expected.ok()) {
      return absl::StrCat("the CPU kernels refuse its inner values: ", expected.status().message());
    }
    std::vector<Yardstick> yardsticks = doubt.yardsticks;
    for (size_t i = 0; i < yardsticks.size(); ++i) {
      yardsticks[i].is_unstable = sensitivity_.outputs[i].follows_hidden_decision;
    }
    yardsticks.insert(yardsticks.end(), at_probes.begin(), at_probes.end());
    return Weigh(shown, *expected, yardsticks, [&](int round, int strength) {
      return guided.Replay(doubt.trial, round, strength);
    });
  }

  bool Agree(const Doubt& doubt, const TensorCopies& shown) const {
    for (size_t i = 0; i < doubt.yardsticks.size(); ++i) {
      if (Compare(results_[doubt.trial][i], shown[i], doubt.yardsticks[i])) return false;
    }
    return true;
  }

  Examiner& examiner_;
  const Candidate& candidate_;
  Reference& reference_;
  const Precision precision_;
  const Sensitivity sensitivity_;
  const std::vector<TensorCopies>& results_;
  Rehearsal reruns_;
  std::vector<Yardstick> yardsticks_;
  std::vector<Doubt> doubts_;
  std::optional<std::vector<TensorCopies>> encore_;
};

Finding Examiner::Examine(const Candidate& candidate) {
  Performance performance = Perform(candidate, {}, std::nullopt);
  if (!performance.finding.ok()) return performance.finding;
  Hearing hearing(*this, candidate, performance.results);
  std::optional<Finding> fault = hearing.Hold();
  if (!fault) {
    const std::vector<Trial>& trials = reference_->trials();
    performance.finding.wants_sample =
        !trials.empty() && !trials.front().is_sample && hearing.DependsOnRange();
    return performance.finding;
  }
  fault->why_not_isolated = performance.finding.why_not_isolated;
  return *std::move(fault);
}

std::optional<std::string> Examiner::FindChange(const Candidate& candidate, size_t trial,
                                                const TensorCopies& first,
                                                const TensorCopies& later) {
  if (reference_->is_stateful() || candidate.is_cpu()) return std::nullopt;
  return FindDisagreement(candidate, trial, first, later);
}

std::optional<std::string> Examiner::FindDisagreement(const Candidate& candidate, size_t trial,
                                                      const TensorCopies& first,
                                                      const TensorCopies& later) {
  const TensorCopies& cpu = reference_->trials()[trial].cpu_outputs;
  if (cpu.empty() || SameBytes(first, later)) return std::nullopt;
  if (later.size() != cpu.size()) return "it gave the wrong number of outputs";
  const Precision precision = PrecisionOf(candidate);
  const std::vector<Yardstick> yardsticks =
      OutputYardsticks(entry_, reference_->SensitivityAt(precision), plan_, {}, precision);
  std::optional<Mismatch> mismatch;
  for (size_t i = 0; i < cpu.size() && !mismatch; ++i) {
    TensorCopy earlier = first[i];
    earlier.scale = cpu[i].scale;
    earlier.zero_point = cpu[i].zero_point;
    mismatch = Compare(later[i], earlier, yardsticks[i]);
  }
  if (!mismatch) return std::nullopt;
  const std::vector<TensorCopies> no_probes(trial + 1);
  const absl::StatusOr<TensorCopies> again =
      Rehearsal(*reference_, precision, {}, no_probes).Replay(trial, 0, 0);
  if (!again.ok() || !SameBytes(*again, cpu)) return std::nullopt;
  return absl::StrCat("it gave two answers to one input; with the first as the reference, ",
                      mismatch->reason);
}

const Reference& Examiner::reference() {
  if (reference_ == nullptr) {
    reference_ = std::make_unique<Reference>(venue_, entry_, plan_, options_.samples);
    warnings_ = reference_->warnings();
  }
  return *reference_;
}

Session::Duration Examiner::Allowance() {
  if (plan_.timeout) return *plan_.timeout;
  if (!nodes_) nodes_ = CountNodes(venue_.parts);
  const Session::Duration for_runs =
      reference_ == nullptr ? Session::Duration() : kSlowestRatio * reference_->cpu_time();
  return kLeastAllowance + kAllowancePerNode * std::min(*nodes_, kMostNodesAllowedFor) + for_runs;
}

Examiner::Performance Examiner::Perform(const Candidate& candidate,
                                        const std::vector<Probe>& probes,
                                        std::optional<size_t> count) {
  Performance performance = PerformOnce(candidate, probes, count);
  // The system kills for its own reasons, but seldom twice.
  if (performance.finding.was_killed()) performance = PerformOnce(candidate, probes, count);
  return performance;
}

Examiner::Performance Examiner::PerformOnce(const Candidate& candidate,
                                            const std::vector<Probe>& probes,
                                            std::optional<size_t> count) {
  std::vector<int> shown;
  shown.reserve(probes.size());
  for (const Probe& probe : probes) shown.push_back(probe.tensor_index);
  Session session(venue_, candidate, std::move(shown), Allowance());
  Performance performance;
  bool may_refuse = false;
  if (session.SetUp()) {
    const std::vector<Trial>& trials = reference().trials();
    session.SetAllowance(Allowance());
    const Session::Duration stop =
        session.spent() +
        std::min<Session::Duration>(session.left() / kDeadlineMargin, kLongestOptionalRuns);
    for (size_t i = 0; i < count.value_or(trials.size()) && !venue_.cancelled; ++i) {
      if (!count && i >= reference_->required_trials() && session.spent() > stop) break;
      // Without the CPU kernels, nothing says that seeded inputs are valid.
      may_refuse = !trials[i].is_sample && trials[i].cpu_outputs.empty();
      std::optional<TensorCopies> results =
          session.Run(trials[i].inputs, entry_.outputs.size() + probes.size(), trials[i].label);
      if (!results) break;
      for (size_t k = 0; k < trials[i].cpu_outputs.size(); ++k) {
        (*results)[k].scale = trials[i].cpu_outputs[k].scale;
        (*results)[k].zero_point = trials[i].cpu_outputs[k].zero_point;
      }
      performance.results.push_back(*std::move(results));
    }
  }
  if (!count && !plan_.seeded_inputs && !performance.results.empty() &&
      session.last_duration() < kQuickRun) {
    const std::optional<protocol::Reply> burst = session.Repeat();
    const size_t last = performance.results.size() - 1;
    const auto change = burst
                            ? FindChange(candidate, last, performance.results[last], burst->tensors)
                            : std::nullopt;
    if (change) session.Reject(*change);
  }
  session.TearDown();
  performance.finding = session.finding();
  if (may_refuse && performance.finding.outcome == Outcome::kExecutionError) {
    performance.finding.outcome = Outcome::kOk;
    performance.finding.reason.clear();
  }
  return performance;
}

}  // namespace gearbox
