#include "acceleration/fallback/guard.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "base/fingerprint.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

// What checks of new shapes may take: the first few whatever they cost, and then an allowance plus
// a share of the time since the candidate was taken up.
constexpr int kFreeChecks = 8;
constexpr std::chrono::milliseconds kCheckAllowance(100);
constexpr int kTimePerCheckTime = 20;
// Where validation compared no runs, this many real ones stand in for it.
constexpr int kRunsInPlaceOfValidation = 4;
constexpr int kMostRefusals = 32;
// The CPU kernels' memory is freed after so many runs without a check.
constexpr int kRunsUntilRelease = 16;

Numbers NumbersOf(const TfLiteTensor& tensor) {
  return {tensor.type, tensor.data.raw, tensor.bytes};
}

// Of a cache, only what this run wrote: the rest was looked at when it was new.
Numbers NewValuesOf(const RunTensors& run, size_t output) {
  for (const CacheWrite& write : run.cache_writes) {
    if (write.output != output) continue;
    return {run.outputs[output]->type, write.values.data(), write.values.size()};
  }
  return NumbersOf(*run.outputs[output]);
}

const CacheWrite* WriteToInput(const RunTensors& run, size_t input) {
  const auto* write = std::find_if(run.cache_writes.begin(), run.cache_writes.end(),
                                   [input](const CacheWrite& one) { return one.input == input; });
  return write == run.cache_writes.end() ? nullptr : write;
}

int64_t CountNonFinite(const Numbers& numbers) {
  if (!numbers.has_non_finite()) return 0;
  int64_t count = 0;
  for (int64_t i = 0; i < numbers.size(); ++i) count += std::isfinite(numbers.Get(i)) ? 0 : 1;
  return count;
}

struct NonFinite {
  uint64_t pattern = 0;  // A hash of where they are, or 0 if all outputs are finite.
  // Infinities among finite values, as a mask gives. Anything else may be an overflow that merely
  // looks like the last bad input's result.
  bool may_be_by_design = true;
};

NonFinite FindNonFinite(const RunTensors& run) {
  NonFinite found;
  for (size_t position = 0; position < run.outputs.size(); ++position) {
    const Numbers numbers = NewValuesOf(run, position);
    if (!numbers.has_non_finite()) continue;
    std::string kinds(numbers.size(), '\0');
    for (int64_t i = 0; i < numbers.size(); ++i) {
      const double value = numbers.Get(i);
      kinds[i] = std::isfinite(value) ? 'f' : std::isnan(value) ? 'n' : value > 0 ? '+' : '-';
    }
    found.may_be_by_design &= !absl::StrContains(kinds, 'n') && absl::StrContains(kinds, 'f');
    absl::StrAppend(&kinds, run.entry.subgraph_index, " ", position);
    found.pattern = Checksum(kinds, found.pattern) | 1;
  }
  return found;
}

bool HasNonFiniteInput(const RunTensors& run) {
  for (size_t position = 0; position < run.inputs.size(); ++position) {
    // What the run itself has written to a cache is no excuse.
    const CacheWrite* write = WriteToInput(run, position);
    const int64_t own = write == nullptr ? 0 : CountNonFinite(NewValuesOf(run, write->output));
    if (CountNonFinite(NumbersOf(*run.inputs[position])) > own) return true;
  }
  return false;
}

bool IsBlank(const RunTensors& run) {
  const auto is_blank = [](const TfLiteTensor* input) {
    return coverage::IsBlank(input->data.raw, input->bytes);
  };
  return !run.inputs.empty() && std::all_of(run.inputs.begin(), run.inputs.end(), is_blank);
}

}  // namespace

Guard::Guard(LaunchContext& launch, VerdictBook& book, ModelInstance& instance,
             const Candidate& candidate, Executor& executor)
    : launch_(launch),
      book_(book),
      instance_(instance),
      candidate_(candidate),
      executor_(executor),
      protection_(launch.ProtectionOf(candidate)),
      precision_(PrecisionOf(candidate)),
      random_state_(started_.time_since_epoch().count()) {}

Guard::~Guard() {
  for (const auto& [signature, covered] : covered_) {
    if (!covered.unstored.empty()) book_.AddCoverage(candidate_, covered.entry, covered.unstored);
  }
}

std::optional<Failure> Guard::Check(bool is_idle) {
  const RunTensors run = instance_.last_run();
  if (foreground_ != nullptr && ++runs_since_check_ == kRunsUntilRelease) foreground_.reset();
  if (protection_.checks_finite) {
    if (std::optional<Failure> fault = CheckFinite(run)) return fault;
  }
  if (protection_.validates && !is_idle) {
    Covered& covered = CoveredOf(run.entry);
    if (const coverage::Items items = FindUncovered(run, covered); !items.empty()) {
      return CheckUncovered(run, items, covered);
    }
  }
  if (IsSampled() && !is_replaying_.load(std::memory_order_acquire)) ReplayInBackground(run);
  return std::nullopt;
}

void Guard::TrimMemory() {
  foreground_.reset();
  if (!is_replaying_.load(std::memory_order_acquire)) background_.reset();
}

// What the verdict does not cover.

Guard::Covered& Guard::CoveredOf(const EntryPoint& entry) {
  if (const auto known = covered_.find(entry.signature); known != covered_.end()) {
    return known->second;
  }
  const coverage::Items stored = book_.CoverageOf(candidate_, entry);
  return covered_[entry.signature] = {entry, {stored.begin(), stored.end()}};
}

coverage::Items Guard::FindUncovered(const RunTensors& run, const Covered& covered) const {
  const auto lacks = [&covered](uint64_t item) { return covered.items.count(item) == 0; };
  coverage::Items items;
  // A budget is for real inputs, and a warm-up must not condemn a candidate that keeps to it.
  if (book_.plan().BudgetAt(precision_) > 0 && IsBlank(run)) return items;
  coverage::Shapes shapes;
  for (size_t position = 0; position < run.inputs.size(); ++position) {
    shapes.Add(AsSpan(run.inputs[position]->dims));
    // A cache holds what the model made of inputs that were covered.
    if (precision_ == Precision::kSingle || WriteToInput(run, position) != nullptr) continue;
    const Numbers values = NumbersOf(*run.inputs[position]);
    if (lacks(coverage::kWideRanges)) {
      for (const coverage::Level& level : coverage::Level::Of(position, values)) {
        if (!level.IsCoveredBy(covered.items)) items.push_back(level.item());
      }
    } else if (const auto range = coverage::Range(position, values); range && lacks(*range)) {
      items.push_back(*range);
    }
  }
  if (!lacks(shapes.exact()) && !lacks(coverage::kRuns)) return items;
  const bool is_required = !items.empty() || lacks(coverage::kRuns) || lacks(shapes.size_class());
  const bool is_affordable =
      checks_ < kFreeChecks ||
      spent_ < kCheckAllowance + (Clock::now() - started_) / kTimePerCheckTime;
  if (!is_required && !is_affordable) return items;
  if (IsBlank(run)) {
    if (lacks(coverage::Blank(shapes)) && is_affordable) items.push_back(coverage::Blank(shapes));
    return items;
  }
  items.insert(items.end(), {shapes.exact(), shapes.size_class()});
  if (covered.checked_runs + 1 >= kRunsInPlaceOfValidation) items.push_back(coverage::kRuns);
  return items;
}

std::optional<Failure> Guard::CheckUncovered(const RunTensors& run, const coverage::Items& items,
                                             Covered& covered) {
  const Clock::time_point start = Clock::now();
  const absl::Status recorded = Record(run, foreground_);
  const absl::StatusOr<std::optional<std::string>> fault =
      recorded.ok() ? FindFault(*foreground_) : recorded;
  if (std::optional<Failure> failure = Judge(run, fault)) return failure;
  // The CPU kernels may refuse just this input. What they keep refusing is not asked of them again
  // in this launch.
  covered.refusals = fault.ok() ? 0 : covered.refusals + 1;
  if (!fault.ok() && covered.refusals < kMostRefusals) return std::nullopt;
  for (const uint64_t item : items) {
    if (covered.items.insert(item).second && fault.ok()) covered.unstored.push_back(item);
  }
  ++covered.checked_runs;
  // A store waits for the disk, so they become rarer.
  if (++checks_ <= kFreeChecks || (checks_ & (checks_ - 1)) == 0) {
    if (!covered.unstored.empty()) {
      book_.AddCoverage(candidate_, covered.entry, std::exchange(covered.unstored, {}));
    }
  }
  spent_ += Clock::now() - start;
  return std::nullopt;
}

// NaN and infinity.

std::optional<Failure> Guard::CheckFinite(const RunTensors& run) {
  const auto [pattern, may_be_by_design] = FindNonFinite(run);
  if (pattern == excused_pattern_) return std::nullopt;
  excused_pattern_ = 0;
  if (pattern == 0) return std::nullopt;
  const absl::Status recorded = Record(run, foreground_);
  std::optional<Failure> failure =
      Judge(run, recorded.ok() ? foreground_->FindNonFinite() : recorded);
  if (!failure && may_be_by_design) excused_pattern_ = pattern;
  return failure;
}

// Replays.

absl::Status Guard::Record(const RunTensors& run, std::unique_ptr<ReplayChecker>& checker) {
  if (executor_.keeps_state()) GEARBOX_RETURN_IF_ERROR(executor_.SaveState());
  EntryShapes graph = {run.entry};
  for (size_t position = 0; position < run.inputs.size(); ++position) {
    const absl::Span<const int> dims = AsSpan(run.inputs[position]->dims);
    graph.shapes[position].assign(dims.begin(), dims.end());
  }
  GEARBOX_ASSIGN_OR_RETURN(ReferenceModel model, instance_.ReferenceFor(graph));
  if (checker == nullptr) {
    checker =
        std::make_unique<ReplayChecker>(book_.plan(), book_.OptionsFor(run.entry), precision_);
  }
  checker->Record(std::move(model), run);
  runs_since_check_ = 0;
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string>> Guard::FindFault(ReplayChecker& checker) {
  const TracedStep step = launch_.TraceStep("check", candidate_.name);
  absl::StatusOr<std::optional<std::string>> fault = checker.FindFault();
  if (const std::optional<double> disagreement = checker.disagreement()) {
    launch_.participation().LogDisagreement(*disagreement);
  }
  return fault;
}

std::optional<Failure> Guard::Judge(const RunTensors& run,
                                    const absl::StatusOr<std::optional<std::string>>& fault) {
  // An answer that could not be checked for lack of memory is not given, and proves nothing.
  if (absl::IsResourceExhausted(fault.status())) {
    return Failure{candidate_.name, Outcome::kExecutionError,
                   At("its answer could not be checked", fault.status())};
  }
  if (!fault.ok() || !*fault) return std::nullopt;
  // Half precision may fail on one odd input and be right on the rest. With nothing to fall back
  // to, each such run is refused, and the model goes on working for the others.
  const bool is_spared =
      precision_ != Precision::kSingle && !launch_.decision().fall_back_on_execution_error;
  // Honest back ends differ in what they make of NaN and infinity.
  if (!is_spared && !HasNonFiniteInput(run)) {
    launch_.Quarantine(candidate_, Outcome::kWrong, **fault);
  }
  return Failure{candidate_.name, Outcome::kWrong, Invalid(**fault)};
}

// At random rather than at intervals, so that short launches are sampled at the same rate.
bool Guard::IsSampled() {
  if (!(protection_.replay_share > 0)) return false;
  random_state_ = Checksum({}, random_state_ + 1);
  return std::ldexp(static_cast<double>(random_state_ >> 11), -53) < protection_.replay_share;
}

void Guard::ReplayInBackground(const RunTensors& run) {
  if (!Record(run, background_).ok()) return;
  is_replaying_ = true;
  const bool has_started = thread_.Start([this] {
    if (const std::optional<std::string> fault = FindFault(*background_).value_or(std::nullopt)) {
      launch_.Quarantine(candidate_, Outcome::kWrong, "in a replay on the CPU: " + *fault);
    }
    is_replaying_.store(false, std::memory_order_release);
  });
  if (!has_started) is_replaying_ = false;
}

}  // namespace gearbox
