#include "tools/report/fleet.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/status_macros.h"
#include "tools/report/device_summaries.h"

namespace gearbox::report {
namespace {

// Joins text so that different pieces never give the same key.
void MakeKey(std::string& key, std::initializer_list<std::string_view> pieces) {
  key.clear();
  for (const std::string_view piece : pieces) {
    const uint32_t size = piece.size();
    key.append(reinterpret_cast<const char*>(&size), sizeof size).append(piece);
  }
}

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
                   record.model_fingerprint, record.android_sdk_version, record.os,
                   record.os_version, record.dimensions, std::to_string(record.events)});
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

absl::StatusOr<Fleet::Added> Fleet::Add(const Record& record) {
  GEARBOX_RETURN_IF_ERROR(CheckDesign(record));
  if (!IsNew(record)) return Added::kDuplicate;
  // One arm may be reached in two ways, as when a flag service takes over from the hash.
  const bool is_forced = record.assignment == "forced";
  MakeKey(key_, {record.experiment, record.arm, is_forced ? "forced" : "", record.unit});
  const auto [entry, is_new] = enrolments_.try_emplace(key_);
  Enrolment& enrolment = entry->second;
  if (is_new) {
    enrolment.experiment = Intern(record.experiment);
    enrolment.arm = Intern(record.arm);
    enrolment.is_forced = is_forced;
    enrolment.unit = std::string_view(entry->first).substr(key_.size() - record.unit.size());
  }
  enrolment.logs.insert(record_logs_.begin(), record_logs_.end());
  enrolment.earlier_crashes += static_cast<double>(record.earlier_crashes);
  if (period_.Holds(record.first_ms) && period_.Holds(record.time_ms)) {
    Merge(record, enrolment);
    return Added::kCounted;
  }
  if (record.time_ms < period_.from_ms) {
    enrolment.earlier_crashes += static_cast<double>(record.crashes);
  } else if (record.first_ms < period_.until_ms) {
    ++straddling_rows_;
  }
  return Added::kOutsidePeriod;
}

void Fleet::Merge(const Record& record, Enrolment& enrolment) {
  const auto keep_greatest = [this](std::string_view& kept, std::string_view text) {
    if (text > kept) kept = Intern(text);
  };
  keep_greatest(enrolment.design, record.design);
  keep_greatest(enrolment.arm_candidate, record.arm_candidate);
  keep_greatest(enrolment.own_candidates, record.own_candidates);
  keep_greatest(enrolment.policy, record.policy_fingerprint);
  keep_greatest(enrolment.arm_model, record.arm_model);
  keep_greatest(enrolment.device_model, record.device_model);
  keep_greatest(enrolment.withheld, record.withheld);
  keep_greatest(enrolment.gpu_model, record.gpu_model);
  keep_greatest(enrolment.soc_model, record.soc_model);
  keep_greatest(enrolment.guardrail, record.guardrail);

  using Dated = Enrolment::Dated;
  const auto dated = [&](std::string_view text) {
    return Dated(record.time_ms, record.sequence, text);
  };
  const auto keep = [&](Dated& kept, std::string_view text) {
    kept = dated(text == std::get<2>(kept) ? std::get<2>(kept) : Intern(text));
  };
  if (!record.candidate.empty() && dated(record.candidate) > enrolment.last_candidate) {
    keep(enrolment.last_candidate, record.candidate);
  }
  if (!record.fallback_cause.empty() && (std::get<2>(enrolment.first_cause).empty() ||
                                         dated(record.fallback_cause) < enrolment.first_cause)) {
    keep(enrolment.first_cause, record.fallback_cause);
  }

  enrolment.launches += static_cast<double>(record.launches);
  MergeUsage(record, enrolment);
}

void Fleet::MergeUsage(const Record& record, Enrolment& enrolment) {
  auto entry = enrolment.usages.find({record.model_fingerprint, record.android_sdk_version,
                                      record.os, record.os_version, record.dimensions});
  if (entry == enrolment.usages.end()) {
    const Setting setting = {Intern(record.model_fingerprint), Intern(record.android_sdk_version),
                             Intern(record.os), Intern(record.os_version),
                             Intern(record.dimensions)};
    entry = enrolment.usages.try_emplace(setting).first;
  }
  auto& [setting, usage] = *entry;
  if (!record.model_name.empty()) {
    std::string_view& name = model_names_[setting.model];
    if (record.model_name > name) name = Intern(record.model_name);
  }
  if (!record.guardrail.empty() &&
      (enrolment.left_in == nullptr || std::tie(record.guardrail_ms, setting) <
                                           std::tie(enrolment.left_at_ms, *enrolment.left_in))) {
    enrolment.left_in = &setting;
    enrolment.left_at_ms = record.guardrail_ms;
  }
  usage.crashes += static_cast<double>(record.crashes);
  usage.set_ups += static_cast<double>(record.set_ups);
  usage.set_up_us += static_cast<double>(record.set_up_us);
  usage.peak_rss_kb = std::max(usage.peak_rss_kb, record.peak_rss_kb);
  usage.fell_back |= !record.fallback_cause.empty();
  usage.withheld |= !record.withheld.empty();
  usage.left_arm |= !record.guardrail.empty();
  usage.AddRuns(record.histogram);
  usage.AddDays(record.days);
  for (const MetricSum& total : record.metric_sums) {
    const auto known = usage.metrics.find(total.key);
    usage.AddMetric(
        {known != usage.metrics.end() ? known->first : Intern(total.key), total.count, total.sum});
  }
}

// The commonest design gives the order of the arms. Each device adds its own design's weights.
absl::Status Fleet::PlanArms(const std::vector<const Enrolment*>& enrolments, Trial& trial) const {
  std::map<std::string_view, double> uses;
  for (const Enrolment* enrolment : enrolments) ++uses[enrolment->design];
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
      trial.arms[arm].share -=
          weight.weight * negated_count / static_cast<double>(enrolments.size());
    }
  }
  return absl::OkStatus();
}

// `enrolments` are one experiment's, sorted by unit.
absl::StatusOr<Trial> Fleet::MakeTrial(const std::vector<const Enrolment*>& enrolments,
                                       bool include_forced) const {
  Trial trial;
  trial.key = enrolments.front()->experiment;
  std::vector<const Enrolment*> kept;
  for (size_t first = 0, end = 0; first < enrolments.size(); first = end) {
    // Forcing a unit later, as when a winner is rolled out, does not spoil what it gave before.
    std::vector<const Enrolment*> own;
    for (; end < enrolments.size() && enrolments[end]->unit == enrolments[first]->unit; ++end) {
      if (!enrolments[end]->is_forced) own.push_back(enrolments[end]);
    }
    if (own.empty() && include_forced)
      own.assign(enrolments.begin() + first, enrolments.begin() + end);
    if (own.size() == 1) kept.push_back(own.front());
    trial.switched_units += own.size() > 1;
    trial.forced_units += own.empty();
  }
  GEARBOX_RETURN_IF_ERROR(PlanArms(kept.empty() ? enrolments : kept, trial));
  std::set<std::string_view> policies;
  for (const Enrolment* enrolment : kept) {
    const int arm = trial.devices.emplace_back().arm = FindArm(trial, enrolment->arm);
    ArmPlan& plan = trial.arms[arm];
    plan.candidates = std::max(plan.candidates, ParseNames(enrolment->own_candidates));
    if (enrolment->arm_candidate > plan.first_candidate) {
      plan.first_candidate = enrolment->arm_candidate;
    }
    if (enrolment->arm_model > plan.model) plan.model = enrolment->arm_model;
    policies.insert(enrolment->policy);
  }
  trial.policies = static_cast<int>(policies.size());
  // An arm that only reorders the control's candidates is known by its first.
  const ArmPlan& control = trial.arms.front();
  for (ArmPlan& plan : trial.arms) {
    const bool only_changes_model =
        plan.model != control.model && plan.first_candidate == control.first_candidate;
    if (plan.candidates.empty() && !plan.first_candidate.empty() && !only_changes_model) {
      plan.candidates = {plan.first_candidate};
    }
  }
  SummariseDevices(kept, model_names_, trial);
  return trial;
}

absl::StatusOr<std::vector<Trial>> Fleet::Trials(bool include_forced) const {
  if (straddling_rows_ > 0) {
    return Invalid(straddling_rows_,
                   " of the rows sum events from inside and outside the dates, and cannot be "
                   "split; set the period at the top of devices.sql instead");
  }
  std::map<std::string_view, std::vector<const Enrolment*>> by_experiment;
  for (const auto& [key, enrolment] : enrolments_) {
    if (!enrolment.usages.empty()) by_experiment[enrolment.experiment].push_back(&enrolment);
  }
  std::vector<Trial> trials;
  for (auto& [experiment, enrolments] : by_experiment) {
    // A fixed order makes the sums, to the last bit, independent of the order of the lines.
    std::sort(enrolments.begin(), enrolments.end(),
              [](const Enrolment* a, const Enrolment* b) { return a->unit < b->unit; });
    GEARBOX_ASSIGN_OR_RETURN(trials.emplace_back(), MakeTrial(enrolments, include_forced));
  }
  return trials;
}

}  // namespace gearbox::report
