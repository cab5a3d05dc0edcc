#include "acceleration/experiments/participation.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "acceleration/experiments/assignment.h"
#include "acceleration/experiments/event_schema.h"
#include "acceleration/experiments/guardrail.h"
#include "acceleration/experiments/identity.h"
#include "acceleration/experiments/launch_file.h"
#include "acceleration/policy/conditions.h"
#include "base/fingerprint.h"
#include "base/folder.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "configuration/policy_tables.h"
#include "configuration/variables.h"
#include "schema/policy_generated.h"

namespace gearbox::experiments {
namespace {

constexpr size_t kMaxFactBytes = 128;
constexpr double kLongestLimitMs = 1e9;

std::string Escape(absl::string_view name) {
  return absl::StrReplaceAll(name, {{"%", "%25"}, {",", "%2C"}});
}

// Long text is cut, and never within a character.
absl::string_view Shortened(absl::string_view text) {
  size_t size = std::min(text.size(), kMaxFactBytes);
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
  return text.substr(0, size);
}

std::string DesignOf(const schema::Experiment& experiment) {
  std::string design;
  const std::vector<double> weights = WeightsOf(experiment);
  for (size_t i = 0; i < weights.size(); ++i) {
    const absl::string_view name = View(experiment.arms()->Get(i)->name());
    absl::StrAppend(&design, i > 0 ? "," : "", Escape(name), "=", weights[i]);
  }
  return design;
}

const char* HowAssigned(const schema::Experiment& experiment, const ArmAssignment& assignment) {
  if (!assignment.forced) return "hash";
  return experiment.assigned_by_app() && View(experiment.forced_arm()).empty() ? "app" : "forced";
}

std::vector<std::string> CandidatesOf(const schema::Policy& policy, const schema::Arm& arm) {
  std::vector<std::string> names;
  for (const flatbuffers::String* name : All(arm.candidates())) names.push_back(name->str());
  if (!names.empty()) return names;
  for (const schema::Candidate* each : *policy.candidates()) names.push_back(each->name()->str());
  return names;
}

// Why a unit is known from the start not to run as its arm says. Either may be empty.
struct Departure {
  const char* withheld = "";  // On purpose.
  const char* fallback_cause = "";
};

Departure DepartureFromArm(const Enrolment& enrolment, const Decision& decision,
                           const Circumstances& circumstances, const std::string& first_candidate) {
  if (enrolment.is_overridden) return {"other_experiment"};
  if (enrolment.followed != enrolment.arm) return {"", "guardrail"};
  const absl::string_view model = View(enrolment.arm->model());
  if (!model.empty() && model != decision.model_variant) {
    return circumstances.is_variant_unusable ? Departure{"", "model"} : Departure{"denied"};
  }
  // Without candidates of its own, an arm stands for whatever the rules make of the policy's.
  if (All(enrolment.arm->candidates()).size() == 0) return {};
  const auto is_first = [&](const Candidate& each) { return each.name == first_candidate; };
  const auto place = std::find_if(decision.candidates.begin(), decision.candidates.end(), is_first);
  if (place == decision.candidates.begin() && place != decision.candidates.end()) return {};
  if (place != decision.candidates.end()) return {"preference"};
  if (circumstances.barred.count(first_candidate) > 0) return {"", "excluded"};
  return {"denied"};
}

void SetLimits(const schema::Guardrail* guardrail, Exposure& exposure) {
  if (guardrail == nullptr) return;
  exposure.max_crashes = guardrail->crashes();
  exposure.min_runs = guardrail->min_runs();
  if (guardrail->max_latency_ms() <= 0) return;
  exposure.max_latency = std::chrono::nanoseconds(
      static_cast<int64_t>(std::min(guardrail->max_latency_ms(), kLongestLimitMs) * 1e6));
}

// Every arm asks for the same facts at the same point, so that no arm can affect them.
std::string CommonFields(const Settings& settings, const DecisionInputs& inputs,
                         const Circumstances& circumstances, const std::string& dimensions) {
  std::string fields;
  AddField(fields, "policy_fingerprint", Fingerprint(settings.flatbuffer()));
  AddField(fields, "model_fingerprint", circumstances.model_fingerprint);
  AddField(fields, "model_name", Shortened(circumstances.model_name));
  AddField(fields, "gearbox_version", kVersion);
  for (const LoggedFact& fact : kLoggedFacts) {
    AddField(fields, fact.field,
             CanonicalValue(fact.variable, ValueOf(fact.variable, inputs).value_or(""))
                 .substr(0, kMaxFactBytes));
  }
  AddField(fields, "dimensions", dimensions);
  return fields;
}

}  // namespace

Participation::Participation(const ServiceOptions& options,
                             std::function<void(const std::string&)> warn)
    : options_(options),
      warn_(std::move(warn)),
      folder_(options.state_dir.empty() ? "" : FolderIn(options.state_dir)) {}

// A launch that cannot be logged now stays in its file, and the next launch or export says why.
Participation::~Participation() {
  if (!is_enrolled()) return;
  for (const Launch& launch : launches_) launch.file->End().IgnoreError();
}

void Participation::Inform(DecisionInputs& inputs, bool may_make_unit_id) {
  inputs.unit_id = [this, may_make_unit_id] { return UnitId(may_make_unit_id); };
  if (folder_.empty()) return;
  inputs.has_left_arm = [this, may_make_unit_id](const std::string& key, const std::string& arm) {
    CollectEarlierLaunches();
    return WhyLeft(folder_, StayId(UnitId(may_make_unit_id), key, arm));
  };
}

const std::string& Participation::UnitId(bool may_make) {
  if (!options_.unit_id.empty()) return options_.unit_id;
  if (unit_id_) return *unit_id_;
  const absl::StatusOr<std::string> stored =
      folder_.empty() ? Unavailable("there is no state folder to keep one in")
                      : StoredUnitId(folder_, may_make);
  if (!stored.ok() && may_make) {
    warn_(absl::StrCat("experiments need a unit id: ", stored.status().message()));
  }
  return unit_id_.emplace(stored.value_or(""));
}

void Participation::CollectEarlierLaunches() {
  if (std::exchange(has_collected_, true)) return;
  const absl::Status status = LaunchFile::CollectDead(folder_);
  if (!status.ok()) warn_(absl::StrCat("an earlier launch was not logged: ", status.message()));
}

void Participation::Enrol(const Settings& settings, const DecisionInputs& inputs,
                          const Decision& decision, const Circumstances& circumstances) {
  const schema::Policy* policy = settings.policy();
  if (policy == nullptr || All(policy->experiments()).size() == 0) return;
  if (decision.experiments.empty()) {
    // So that exporting from a unit that takes no part is not an error.
    MakeFolder(options_.state_dir).IgnoreError();
    return;
  }
  if (folder_.empty()) return warn_("experiments are not logged without a state folder");
  if (UnitId(/*may_make=*/true).empty()) return;
  CollectEarlierLaunches();

  launch_number_ = static_cast<uint32_t>(Checksum(RandomId())) | 1;
  const std::string common_fields = CommonFields(settings, inputs, circumstances, Dimensions());
  const std::vector<Enrolment> enrolments = Enrolments(*policy, decision.experiments);
  for (size_t i = 0; i < enrolments.size(); ++i) {
    Begin(*policy, enrolments[i], decision.experiments[i], decision, circumstances, common_fields);
  }
  // A verdict from before the experiment, or from `tune`, is not given again.
  for (const Launch& launch : launches_) {
    for (const std::string& candidate : circumstances.failed_validation) {
      if (launch.own_candidates.count(candidate) == 0) continue;
      launch.file->LeaveArm(kLeftForValidation).IgnoreError();
    }
  }
  decision_ = &decision;
  enrolled_at_ = Clock::now();
}

std::string Participation::Dimensions() const {
  std::string text;
  size_t count = 0;
  for (const auto& [name, value] : options_.dimensions) {
    if (name.empty() || absl::StrContains(name, '=') || ++count > kMaxDimensions ||
        std::max(name.size(), value.size()) > kMaxFactBytes) {
      warn_(absl::StrCat("the dimension '", name, "' is not logged: there may be ", kMaxDimensions,
                         ", of ", kMaxFactBytes, " bytes each, and a name has no '='"));
    } else {
      absl::StrAppend(&text, text.empty() ? "" : ",", Escape(name), "=", Escape(value));
    }
  }
  return text;
}

void Participation::Begin(const schema::Policy& policy, const Enrolment& enrolment,
                          const ArmAssignment& assignment, const Decision& decision,
                          const Circumstances& circumstances, const std::string& common_fields) {
  const schema::Experiment& experiment = *enrolment.experiment;
  const std::string& unit_id = UnitId(/*may_make=*/true);
  const std::vector<std::string> candidates = CandidatesOf(policy, *enrolment.arm);
  Launch launch = {nullptr, candidates.front(), {candidates.begin(), candidates.end()}};
  for (const std::string& shared : CandidatesOf(policy, *experiment.arms()->Get(0))) {
    launch.own_candidates.erase(shared);
  }
  std::string own;
  for (const std::string& name : launch.own_candidates) {
    if (name != kCpuCandidate) absl::StrAppend(&own, own.empty() ? "" : ",", Escape(name));
  }
  // An arm that only reorders the control's candidates is known by its first.
  if (own.empty()) launch.own_candidates.insert(launch.first_candidate);

  launch.runs_own_model = !decision.model_variant.empty() &&
                          decision.model_variant == View(enrolment.arm->model()) &&
                          decision.model_variant != View(experiment.arms()->Get(0)->model());

  const Departure departure =
      DepartureFromArm(enrolment, decision, circumstances, launch.first_candidate);
  Exposure exposure = {launch_number_, "", departure.fallback_cause, assignment.left_because};
  AddField(exposure.fields, "experiment", assignment.key);
  AddField(exposure.fields, "unit", HashUnitId(unit_id));
  AddField(exposure.fields, "arm", assignment.arm);
  AddField(exposure.fields, "assignment", HowAssigned(experiment, assignment));
  AddField(exposure.fields, "design", DesignOf(experiment));
  AddField(exposure.fields, "arm_candidate", launch.first_candidate);
  AddField(exposure.fields, "own_candidates", own);
  AddField(exposure.fields, "arm_model", View(enrolment.arm->model()));
  AddField(exposure.fields, "withheld", departure.withheld);
  AddField(exposure.fields, "model_variant", decision.model_variant);
  exposure.fields += common_fields;
  // Falling back is then from what the policy leaves first.
  if (*departure.withheld != '\0' && !decision.candidates.empty()) {
    launch.first_candidate = decision.candidates.front().name;
  }
  if (enrolment.chooses && IsGuarded(experiment, *enrolment.arm)) {
    exposure.stay_id = StayId(unit_id, assignment.key, assignment.arm);
    SetLimits(experiment.guardrail(), exposure);
  }

  absl::StatusOr<std::unique_ptr<LaunchFile>> file = LaunchFile::Begin(folder_, exposure);
  if (!file.ok())
    return warn_(absl::StrCat("this launch is not logged: ", file.status().message()));
  launch.file = *std::move(file);
  launches_.push_back(std::move(launch));
}

void Participation::Observe(const Event& event) {
  // A warning may come from here, or from the middle of Enrol.
  if (event.kind == Event::Kind::kWarning || !is_enrolled()) return;
  absl::Status status;
  {
    const std::lock_guard lock(mutex_);
    for (Launch& launch : launches_) status.Update(Note(event, launch));
    if (event.kind == Event::Kind::kSelected) selected_ = event.candidate;
  }
  if (!status.ok()) warn_(absl::StrCat("the guardrail was not updated: ", status.message()));
}

absl::Status Participation::Note(const Event& event, Launch& launch) {
  if (event.kind == Event::Kind::kSelected) {
    const auto& all = decision_->candidates;
    const auto chosen = std::find_if(all.begin(), all.end(), [&](const Candidate& candidate) {
      return candidate.name == event.candidate;
    });
    launch.file->JudgeLatency(launch.own_candidates.count(event.candidate) > 0);
    launch.file->Select(event.candidate, chosen == all.end() ? "" : chosen->kind,
                        Clock::now() - enrolled_at_);
  }
  if (event.outcome == Outcome::kOk) return absl::OkStatus();
  if (event.candidate == launch.first_candidate || event.candidate == selected_) {
    launch.file->FallBack(OutcomeName(event.outcome));
  }
  // The app lives, but the same settings would end one that has no child.
  if (event.outcome == Outcome::kCrashed && event.candidate == selected_ &&
      event.kind != Event::Kind::kValidated) {
    return launch.file->CountChildsCrash();
  }
  // The CPU kernels are the last resort, so the app itself got an error.
  if (launch.runs_own_model && event.candidate == kCpuCandidate) {
    return launch.file->LeaveArm(kLeftForModel);
  }
  // The guard's quarantines are validation too, done on real inputs.
  const bool is_verdict =
      event.kind == Event::Kind::kValidated || event.kind == Event::Kind::kQuarantined;
  const bool is_harmless =
      event.outcome == Outcome::kUnavailable || event.outcome == Outcome::kNoNodes;
  if (!is_verdict || is_harmless || launch.own_candidates.count(event.candidate) == 0) {
    return absl::OkStatus();
  }
  return launch.file->LeaveArm(kLeftForValidation);
}

void Participation::CountRun(std::chrono::nanoseconds time) {
  for (const Launch& launch : launches_) launch.file->CountRun(time);
}

absl::Status Participation::LogMetric(const Metric& metric, double value) {
  if (!IsMetricName(metric.name) || metric.name == kDisagreement) {
    return Invalid("a metric cannot be named '", Shortened(metric.name),
                   "': a name is 1 to 40 letters, digits, '_', '-' and '.', and is not "
                   "'latency' or 'disagreement'");
  }
  if (!(std::abs(value) <= kLargestMetricValue)) {
    return Invalid("metric ", metric.name, ": ", value, " is not a number from -1e15 to 1e15");
  }
  const std::string name = absl::StrCat(metric.name, ":");
  const std::string key = absl::StrCat(name, metric.better == Better::kLower ? "lower" : "higher",
                                       metric.per_device == PerDevice::kMean ? ":mean" : ":total");
  const std::lock_guard lock(metrics_mutex_);
  size_t slot = 0;
  while (slot < metric_keys_.size() && !absl::StartsWith(metric_keys_[slot], name)) ++slot;
  if (slot == kMaxAppMetrics) {
    return OverLimit("metric ", metric.name, ": a runner may log ", kMaxAppMetrics, " metrics");
  }
  if (slot == metric_keys_.size()) metric_keys_.push_back(key);
  if (metric_keys_[slot] != key) {
    return Invalid("metric ", key, " was logged before as ", metric_keys_[slot]);
  }
  if (!is_enrolled()) return absl::OkStatus();
  for (const Launch& launch : launches_) launch.file->AddToMetric(slot, key, value);
  return absl::OkStatus();
}

void Participation::LogDisagreement(double value) {
  if (!is_enrolled()) return;
  const std::lock_guard lock(metrics_mutex_);
  for (const Launch& launch : launches_) {
    launch.file->AddToMetric(kMaxAppMetrics, kDisagreementKey, value);
  }
}

}  // namespace gearbox::experiments
