#include "tools/report/fleet.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "acceleration/experiments/event_schema.h"
#include "base/status_macros.h"

namespace gearbox::report {
namespace {

constexpr double kTailShare = 0.95;

// Joins text so that different pieces never give the same key.
void MakeKey(std::string& key, std::initializer_list<std::string_view> pieces) {
  key.clear();
  for (const std::string_view piece : pieces) {
    const uint32_t size = piece.size();
    key.append(reinterpret_cast<const char*>(&size), sizeof size).append(piece);
  }
}

double Runs(const std::vector<BucketCount>& histogram) {
  double runs = 0;
  for (const BucketCount& entry : histogram) runs += entry.count;
  return runs;
}

// The logarithm of a quantile in microseconds, with a bucket's runs spread evenly across it.
double LogQuantile(const std::vector<BucketCount>& histogram, double share) {
  double rank = share * Runs(histogram);
  for (const BucketCount& entry : histogram) {
    if (rank <= entry.count) {
      const double position = entry.bucket + rank / entry.count;
      return position * M_LN2 / experiments::kBucketsPerDoubling - std::log(1000.0);
    }
    rank -= entry.count;
  }
  return NAN;
}

double LogIfPositive(double value) { return value > 0 ? std::log(value) : NAN; }

// So that the sum over any fleet fits.
int64_t Capped(double count) { return static_cast<int64_t>(std::min(count, 1e11)); }

int FindArm(const Trial& trial, std::string_view name) {
  const auto named = [&](const ArmPlan& arm) { return arm.name == name; };
  return static_cast<int>(std::find_if(trial.arms.begin(), trial.arms.end(), named) -
                          trial.arms.begin());
}

}  // namespace

std::string_view Fleet::Intern(std::string_view text) {
  return *words_.insert(std::string(text)).first;
}

absl::Status Fleet::CheckDesign(const Record& record) {
  auto design = designs_.find(record.design);
  if (design == designs_.end()) {
    GEARBOX_ASSIGN_OR_RETURN(std::vector<ArmWeight> arms, ParseDesign(record.design));
    design = designs_.emplace(Intern(record.design), std::move(arms)).first;
  }
  const auto is_own = [&](const ArmWeight& arm) { return arm.name == record.arm; };
  if (std::any_of(design->second.begin(), design->second.end(), is_own)) return absl::OkStatus();
  return Invalid("\"design\" lacks the line's \"arm\"");
}

bool Fleet::IsNew(const Record& record) {
  if (record.is_row()) {
    MakeKey(key_, {record.unit, record.experiment, record.arm, record.assignment,
                   std::to_string(record.events)});
    if (!seen_rows_[key_].Insert(record.time_ms)) return false;
  }
  record_logs_.clear();
  for (const Span& span : record.spans) {
    LogCoverage& log = logs_[key_.assign(span.log_id)];
    const bool is_new = log.Add(record.unit, span, record.is_gap() ? record.launch_id : "");
    // All of a unit's rows have the same spans.
    if (!is_new && !record.is_row()) return false;
    record_logs_.push_back(&log);
  }
  return true;
}

absl::StatusOr<bool> Fleet::Add(const Record& record) {
  GEARBOX_RETURN_IF_ERROR(CheckDesign(record));
  if (!IsNew(record)) return false;
  // One arm may be reached in two ways, as when a flag service takes over from the hash.
  const bool is_forced = record.assignment == "forced";
  MakeKey(key_, {record.experiment, record.arm, is_forced ? "forced" : "", record.unit});
  const auto [entry, is_new] = stays_.try_emplace(key_);
  Stay& stay = entry->second;
  if (is_new) {
    stay.experiment = Intern(record.experiment);
    stay.arm = Intern(record.arm);
    stay.is_forced = is_forced;
    stay.unit = std::string_view(entry->first).substr(key_.size() - record.unit.size());
  }
  stay.logs.insert(record_logs_.begin(), record_logs_.end());
  Merge(record, stay);
  return true;
}

void Fleet::Merge(const Record& record, Stay& stay) {
  const auto keep_greatest = [this](std::string_view& kept, std::string_view text) {
    if (text > kept) kept = Intern(text);
  };
  keep_greatest(stay.design, record.design);
  keep_greatest(stay.arm_candidate, record.arm_candidate);
  keep_greatest(stay.own_candidates, record.own_candidates);
  keep_greatest(stay.policy, record.policy_fingerprint);
  keep_greatest(stay.model, record.model_fingerprint);
  keep_greatest(stay.gpu_model, record.gpu_model);
  keep_greatest(stay.soc_model, record.soc_model);
  keep_greatest(stay.guardrail, record.guardrail);

  const auto dated = [&](std::string_view text) {
    return Dated(record.time_ms, record.sequence, text);
  };
  const auto keep = [&](Dated& kept, std::string_view text) {
    kept = dated(text == std::get<2>(kept) ? std::get<2>(kept) : Intern(text));
  };
  if (!record.candidate.empty() && dated(record.candidate) > stay.last_candidate) {
    keep(stay.last_candidate, record.candidate);
  }
  if (!record.fallback_cause.empty() &&
      (std::get<2>(stay.first_cause).empty() || dated(record.fallback_cause) < stay.first_cause)) {
    keep(stay.first_cause, record.fallback_cause);
  }

  stay.launches += static_cast<double>(record.launches);
  stay.crashes += static_cast<double>(record.crashes);
  stay.set_ups += static_cast<double>(record.set_ups);
  stay.set_up_us += static_cast<double>(record.set_up_us);
  stay.peak_rss_kb = std::max(stay.peak_rss_kb, record.peak_rss_kb);
  for (const BucketCount& entry : record.histogram) {
    const auto below = [](const BucketCount& a, int bucket) { return a.bucket < bucket; };
    auto place =
        std::lower_bound(stay.histogram.begin(), stay.histogram.end(), entry.bucket, below);
    if (place != stay.histogram.end() && place->bucket == entry.bucket) {
      place->count += entry.count;
    } else {
      stay.histogram.insert(place, entry);
    }
  }
}

DeviceSummary Fleet::Summarise(const Stay& stay) {
  DeviceSummary device;
  device.logarithms[kMedian] = LogQuantile(stay.histogram, 0.5);
  device.logarithms[kTail] = LogQuantile(stay.histogram, kTailShare);
  device.logarithms[kSetUp] = LogIfPositive(stay.set_ups > 0 ? stay.set_up_us / stay.set_ups : 0);
  device.logarithms[kMemory] = LogIfPositive(static_cast<double>(stay.peak_rss_kb));
  device.launches = Capped(stay.launches);
  device.runs = Capped(Runs(stay.histogram));
  device.gpu_model = stay.gpu_model;
  device.soc_model = stay.soc_model;
  device.candidate = std::get<2>(stay.last_candidate);
  device.fallback_cause = std::get<2>(stay.first_cause);
  device.guardrail = stay.guardrail;
  device.mishaps[kFellBack] = !device.fallback_cause.empty();
  // Later events repeat why the unit left, so they tell of a crash whose own event is lost.
  device.mishaps[kCrashed] = stay.crashes > 0 || stay.guardrail == "crash";
  device.mishaps[kLeftArm] = !stay.guardrail.empty();
  for (const LogCoverage* log : stay.logs) {
    const Missing missing = log->MissingFor(stay.unit);
    device.missing_events += Capped(missing.events);
    device.has_unexplained_gap |= missing.unexplained > 0;
  }
  return device;
}

// The commonest design gives the order of the arms. Each device adds its own design's weights.
absl::Status Fleet::PlanArms(const std::vector<const Stay*>& stays, Trial& trial) const {
  std::map<std::string_view, double> uses;
  for (const Stay* stay : stays) ++uses[stay->design];
  std::vector<std::pair<double, std::string_view>> commonest_first;
  for (const auto& [design, count] : uses) commonest_first.emplace_back(-count, design);
  std::sort(commonest_first.begin(), commonest_first.end());
  trial.designs = static_cast<int>(uses.size());
  for (const auto& [negated_count, design] : commonest_first) {
    for (const ArmWeight& weight : designs_.at(design)) {
      const size_t arm = FindArm(trial, weight.name);
      if (arm == kMaxArms) {
        return OverLimit("experiment ", trial.key, " has more than the limit of ", kMaxArms,
                         " arms");
      }
      if (arm == trial.arms.size()) trial.arms.push_back({weight.name});
      trial.arms[arm].share -= weight.weight * negated_count / static_cast<double>(stays.size());
    }
  }
  return absl::OkStatus();
}

// `stays` are one experiment's, sorted by unit.
absl::StatusOr<Trial> Fleet::MakeTrial(const std::vector<const Stay*>& stays,
                                       bool include_forced) const {
  Trial trial;
  trial.key = stays.front()->experiment;
  std::vector<const Stay*> kept;
  for (size_t first = 0, end = 0; first < stays.size(); first = end) {
    // Forcing a unit later, as when a winner is rolled out, does not spoil what it gave before.
    std::vector<const Stay*> own;
    for (; end < stays.size() && stays[end]->unit == stays[first]->unit; ++end) {
      if (!stays[end]->is_forced) own.push_back(stays[end]);
    }
    if (own.empty() && include_forced) own.assign(stays.begin() + first, stays.begin() + end);
    if (own.size() == 1) kept.push_back(own.front());
    trial.switched_units += own.size() > 1;
    trial.forced_units += own.empty();
  }
  GEARBOX_RETURN_IF_ERROR(PlanArms(kept.empty() ? stays : kept, trial));
  std::set<std::string_view> policies, models;
  for (const Stay* stay : kept) {
    DeviceSummary& device = trial.devices.emplace_back(Summarise(*stay));
    device.arm = FindArm(trial, stay->arm);
    std::vector<std::string> own = ParseNames(stay->own_candidates);
    if (own.empty() && !stay->arm_candidate.empty()) own.emplace_back(stay->arm_candidate);
    std::vector<std::string>& known = trial.arms[device.arm].candidates;
    if (own > known) known = std::move(own);
    policies.insert(stay->policy);
    models.insert(stay->model);
  }
  trial.policies = static_cast<int>(policies.size());
  trial.models = static_cast<int>(models.size());
  return trial;
}

absl::StatusOr<std::vector<Trial>> Fleet::Trials(bool include_forced) const {
  std::map<std::string_view, std::vector<const Stay*>> by_experiment;
  for (const auto& [key, stay] : stays_) by_experiment[stay.experiment].push_back(&stay);
  std::vector<Trial> trials;
  for (auto& [experiment, stays] : by_experiment) {
    // A fixed order makes the sums, to the last bit, independent of the order of the lines.
    std::sort(stays.begin(), stays.end(),
              [](const Stay* a, const Stay* b) { return a->unit < b->unit; });
    GEARBOX_ASSIGN_OR_RETURN(trials.emplace_back(), MakeTrial(stays, include_forced));
  }
  return trials;
}

}  // namespace gearbox::report
