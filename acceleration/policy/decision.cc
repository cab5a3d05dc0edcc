#include "acceleration/policy/decision.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "acceleration/experiments/assignment.h"
#include "acceleration/policy/back_ends.h"
#include "acceleration/policy/conditions.h"
#include "acceleration/policy/precision.h"
#include "acceleration/policy/rules.h"
#include "base/status_macros.h"
#include "configuration/policy_check.h"
#include "configuration/policy_tables.h"
#include "configuration/variables.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

// Null if something rules it out.
std::shared_ptr<const Candidate> DefaultForLeftovers(const Candidate& owner,
                                                     const DecisionInputs& inputs) {
  auto candidate = std::make_shared<const Candidate>(DefaultCandidate(owner.settings));
  return ExclusionReason(*candidate, inputs) ? nullptr : candidate;
}

bool ForcesCpu(const Settings& settings) {
  const tflite::ComputeSettings* compute = settings.compute_settings();
  return compute != nullptr && compute->preference() == tflite::ExecutionPreference_FORCE_CPU;
}

// Appends it, with a number after its name if that is taken.
void Append(Candidate candidate, const DecisionInputs& inputs, std::vector<Candidate>& order) {
  const auto earlier = std::count_if(order.begin(), order.end(), [&](const Candidate& other) {
    return other.kind == candidate.kind;
  });
  if (earlier > 0) absl::StrAppend(&candidate.name, "-", earlier + 1);
  if (WantsLeftoversTaken(candidate))
    candidate.for_leftovers = DefaultForLeftovers(candidate, inputs);
  order.push_back(std::move(candidate));
}

// What bare settings want tested, what they ask for, then the fallbacks.
std::vector<Candidate> BareOrder(const Settings& bare, std::vector<Settings> to_test,
                                 const DecisionInputs& inputs) {
  std::vector<Candidate> order;
  for (Settings& settings : to_test) {
    Append(RequestedCandidate(std::move(settings)), inputs, order);
    order.back().reason = "in settings_to_test";
  }
  Append(RequestedCandidate(bare), inputs, order);
  if (!order.back().is_default) order.back().reason = "named by the settings";
  if (WantsLeftoversTaken(order.back())) Append(DefaultCandidate(bare), inputs, order);
  if (std::none_of(order.begin(), order.end(), std::mem_fn(&Candidate::is_cpu))) {
    order.emplace_back(CpuCandidate(bare)).reason = "the last resort";
  }
  return order;
}

absl::StatusOr<Decision> DecideBare(const Settings& settings, const DecisionInputs& inputs) {
  Decision decision;
  const Settings bare = PluginSettings(settings, inputs);
  if (ForcesCpu(settings)) {
    decision.candidates.emplace_back(CpuCandidate(bare)).reason = "FORCE_CPU";
    return decision;
  }
  std::vector<Settings> to_test = SettingsToTest(settings, inputs);
  if (to_test.size() > kMaxCandidates) {
    return OverLimit("settings_to_test_locally.settings_to_test: more than the limit of ",
                     kMaxCandidates);
  }
  if (!to_test.empty()) {
    decision.fall_back_on_compilation_error = decision.fall_back_on_execution_error = true;
  } else if (const tflite::FallbackSettings* flags = bare.tflite_settings().fallback_settings()) {
    decision.fall_back_on_compilation_error =
        flags->allow_automatic_fallback_on_compilation_error();
    decision.fall_back_on_execution_error = flags->allow_automatic_fallback_on_execution_error();
  }
  const bool falls_back =
      decision.fall_back_on_compilation_error || decision.fall_back_on_execution_error;
  for (Candidate& candidate : BareOrder(bare, std::move(to_test), inputs)) {
    const bool is_default = candidate.is_default;
    bool goes_on = falls_back;
    if (std::optional<std::string> reason = ExclusionReason(candidate, inputs)) {
      // A crash may have been at any stage, but an unsupported device is a failure to set up.
      goes_on &= decision.fall_back_on_compilation_error ||
                 (inputs.is_barred && inputs.is_barred(candidate));
      decision.excluded.push_back({candidate.name, *std::move(reason)});
    } else {
      decision.candidates.push_back(std::move(candidate));
    }
    if (!goes_on && !is_default) break;
  }
  return decision;
}

// A candidate's name, and why it has its place.
struct Place {
  std::string name;
  std::string reason;
};

std::vector<Place> ListedOrder(const schema::Policy& policy) {
  std::vector<Place> order;
  for (const schema::Candidate* candidate : All(policy.candidates())) {
    order.push_back({candidate->name()->str(), "in the policy's order"});
  }
  return order;
}

// What an experiment's arm names. Each part may be empty.
struct ArmChoice {
  std::vector<Place> order;
  absl::string_view model;
};

ArmChoice ChoiceOfArm(const schema::Policy& policy, const std::vector<ArmAssignment>& arms) {
  std::vector<Place> order;
  absl::string_view model;
  for (const experiments::Enrolment& enrolment : experiments::Enrolments(policy, arms)) {
    if (!enrolment.chooses) continue;
    model = View(enrolment.followed->model());
    for (const flatbuffers::String* name : All(enrolment.followed->candidates())) {
      order.push_back({name->str(), absl::StrCat("in arm ", View(enrolment.followed->name()),
                                                 " of ", View(enrolment.experiment->key()))});
    }
  }
  return {std::move(order), model};
}

// A preference moves a candidate, and never adds one: the CPU is the exception, where it would
// have been added anyway.
void ApplyPreferences(const Ruling& ruling, std::vector<Place>& order) {
  auto unmoved = order.begin();
  for (const Preference& preference : ruling.preferences) {
    const auto place = std::find_if(unmoved, order.end(), [&](const Place& other) {
      return other.name == preference.candidate;
    });
    if (place == order.end()) continue;
    place->reason = absl::StrCat("preferred by rule ", preference.rule);
    std::rotate(unmoved++, place, place + 1);
  }
}

class Chooser {
 public:
  Chooser(const schema::Policy& policy, const DecisionInputs& inputs, const Ruling& ruling)
      : policy_(policy), inputs_(inputs), ruling_(ruling) {}

  void Choose(const std::vector<Place>& order, Decision& decision) const {
    bool is_past_cpu = false;
    for (const Place& place : order) {
      Candidate candidate = Build(place.name);
      is_past_cpu |= candidate.is_cpu();
      candidate.reason = place.reason;
      std::optional<std::string> reason = Denial(place.name);
      if (!reason && WantsLeftoversTaken(candidate)) {
        candidate.for_leftovers = ForLeftovers(candidate, order);
      }
      if (!reason) reason = ExclusionReason(candidate, inputs_);
      if (reason) {
        if (!is_past_cpu && ruling_.denials.count(place.name) == 0) {
          decision.unusable.push_back(decision.excluded.size());
        }
        decision.excluded.push_back({place.name, *std::move(reason)});
      } else {
        decision.candidates.push_back(std::move(candidate));
      }
    }
  }

 private:
  // Null for the built-in CPU.
  const schema::Candidate* Find(absl::string_view name) const {
    for (const schema::Candidate* source : All(policy_.candidates())) {
      if (View(source->name()) == name) return source;
    }
    return nullptr;
  }

  Candidate Build(const std::string& name) const {
    const schema::Candidate* source = Find(name);
    if (source == nullptr) return CpuCandidate(PluginSettings(Settings(), inputs_));
    Candidate candidate = PolicyCandidate(*source, inputs_);
    const auto ops = ruling_.ops_kept_off.find(name);
    if (ops != ruling_.ops_kept_off.end()) candidate.excluded_ops = ops->second;
    return candidate;
  }

  std::optional<std::string> Denial(const std::string& name) const {
    if (name == kCpuCandidate && !policy_.strict()) return std::nullopt;
    const auto denial = ruling_.denials.find(name);
    if (denial != ruling_.denials.end()) return denial->second;
    const schema::Candidate* source = Find(name);
    if (source == nullptr || IsUnderstood(*source)) return std::nullopt;
    return "it has fields that this version does not know";
  }

  // The first XNNPACK candidate that may be used, even from outside `order`.
  std::shared_ptr<const Candidate> ForLeftovers(const Candidate& owner,
                                                const std::vector<Place>& order) const {
    if (!xnnpack_) xnnpack_ = FindXnnpack(order);
    return xnnpack_->is_listed ? xnnpack_->usable : DefaultForLeftovers(owner, inputs_);
  }

  struct Xnnpack {
    bool is_listed = false;
    std::shared_ptr<const Candidate> usable;
  };

  Xnnpack FindXnnpack(const std::vector<Place>& order) const {
    Xnnpack found;
    for (const std::vector<Place>& places : {order, ListedOrder(policy_)}) {
      for (const Place& place : places) {
        Candidate candidate = Build(place.name);
        if (!IsXnnpack(candidate)) continue;
        found.is_listed = true;
        if (Denial(place.name) || ExclusionReason(candidate, inputs_)) continue;
        candidate.is_default = true;
        found.usable = std::make_shared<const Candidate>(std::move(candidate));
        return found;
      }
    }
    return found;
  }

  const schema::Policy& policy_;
  const DecisionInputs& inputs_;
  const Ruling& ruling_;
  mutable std::optional<Xnnpack> xnnpack_;
};

// On Arm the engine's lead over XNNPACK is only estimated, so the device is to time both.
void AddXnnpackAlone(const DecisionInputs& inputs, std::vector<Candidate>& order) {
  const auto first = std::find_if(order.begin(), order.end(), [](const Candidate& one) {
    return IsXnnpack(one) && PrecisionOf(one) == Precision::kSingle;
  });
  if (first == order.end() || ValueOf(kArchitecture, inputs) != "aarch64") return;
  std::optional<Candidate> alone = WithoutOwnKernels(*first, order);
  if (!alone || ExclusionReason(*alone, inputs)) return;
  alone->reason = absl::StrCat("to be timed beside ", first->name);
  order.insert(first + 1, *std::move(alone));
}

Decision DecidePolicy(const schema::Policy& policy, const DecisionInputs& inputs) {
  Decision decision;
  decision.fall_back_on_compilation_error = true;
  decision.fall_back_on_execution_error = true;
  decision.pass_over_idle = true;

  // An experiment's arm replaces this order. Rules and history apply on top of either.
  decision.experiments = experiments::AssignArms(policy, inputs, decision.warnings);
  ArmChoice arm = ChoiceOfArm(policy, decision.experiments);
  std::vector<Place> order = arm.order.empty() ? ListedOrder(policy) : std::move(arm.order);
  decision.model_variant = ChooseVariant(policy, arm.model, inputs);
  if (inputs.on_model_chosen) inputs.on_model_chosen(decision.model_variant);

  const auto is_cpu = [](const Place& place) { return place.name == kCpuCandidate; };
  if (!policy.strict() && std::none_of(order.begin(), order.end(), is_cpu)) {
    order.push_back({kCpuCandidate, "the last resort"});
  }
  Ruling ruling = ApplyRules(policy, inputs);
  ApplyPreferences(ruling, order);
  Chooser(policy, inputs, ruling).Choose(order, decision);
  if (policy.selection() == schema::Selection_FASTEST) AddXnnpackAlone(inputs, decision.candidates);
  decision.matched_rules = std::move(ruling.matched_rules);
  decision.warnings.insert(decision.warnings.end(), ruling.warnings.begin(), ruling.warnings.end());
  return decision;
}

}  // namespace

absl::StatusOr<Decision> Decide(const Settings& settings, const DecisionInputs& inputs) {
  const schema::Policy* policy = settings.policy();
  if (policy == nullptr) return DecideBare(settings, inputs);
  GEARBOX_RETURN_IF_ERROR(CheckPolicy(*policy));
  Decision decision = DecidePolicy(*policy, inputs);
  for (const std::string& field : settings.unknown_fields()) {
    decision.warnings.push_back(absl::StrCat(field, " is from a newer format"));
  }
  return decision;
}

}  // namespace gearbox
