// The part of Supervisor that keys, stores and recalls verdicts and measurements.

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "acceleration/supervisor.h"
#include "base/fingerprint.h"
#include "base/version.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

// What a back end lacks may be installed without any change in its stamp.
constexpr std::chrono::hours kMemoryOfAbsence(1);

// Leaves out the name, so that a candidate's history follows it through a renaming.
std::string SettingsFingerprint(const Candidate& candidate) {
  std::string rest;
  for (const auto& [key, value] : candidate.options) rest += FingerprintOfAll({key, value});
  for (const std::string& op : candidate.excluded_ops) rest += Fingerprint(op);
  for (const int node : candidate.excluded_nodes) absl::StrAppend(&rest, ",", node);
  if (candidate.for_leftovers != nullptr) rest += SettingsFingerprint(*candidate.for_leftovers);
  return FingerprintOfAll({candidate.plugin.value_or(""), candidate.settings.flatbuffer(), rest});
}

std::string DriverStamp(const Candidate& candidate, const PluginRegistry& registry) {
  const std::map<std::string, Driver> drivers = registry.Drivers();
  const auto driver = drivers.find(candidate.plugin.value_or(""));
  if (driver == drivers.end() || !driver->second.stamp) return "";
  return driver->second.stamp(candidate.settings.tflite_settings(), {candidate.options});
}

// Packed afresh, so that it does not change with the rest of the policy.
std::string ValidationFingerprint(const Settings& settings) {
  schema::ValidationT validation;
  const schema::Policy* policy = settings.policy();
  if (policy != nullptr && policy->validation() != nullptr) {
    policy->validation()->UnPackTo(&validation);
  }
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schema::Validation::Pack(builder, &validation));
  return Fingerprint({reinterpret_cast<char*>(builder.GetBufferPointer()), builder.GetSize()});
}

Verdict* Find(std::vector<Verdict>& verdicts, const std::string& candidate) {
  for (Verdict& verdict : verdicts) {
    if (verdict.candidate == candidate) return &verdict;
  }
  return nullptr;
}

}  // namespace

std::string Supervisor::KeyOf(const Candidate& candidate) {
  const std::string settings = SettingsFingerprint(candidate);
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = keys_.find(settings); known != keys_.end()) return known->second;
  }
  const std::string key =
      FingerprintOfAll({model_ ? model_->fingerprint : "", settings, kVersion,
                        DriverStamp(candidate, *options_.registry), device_->SystemStamp()});
  const std::lock_guard lock(mutex_);
  return keys_.emplace(settings, key).first->second;
}

std::string Supervisor::VerdictKeyOf(const Candidate& candidate, const std::string& scope) {
  return FingerprintOfAll({KeyOf(candidate), ValidationFingerprint(settings_), scope});
}

std::optional<Verdict> Supervisor::Recall(const Candidate& candidate, const std::string& scope) {
  const std::string key = VerdictKeyOf(candidate, scope);
  Standing standing = history_.Get(key);
  if (standing.outcome == Outcome::kUnavailable) {
    standing = History(options_.state_dir, kMemoryOfAbsence).Get(key);
  }
  if (!standing.outcome) return std::nullopt;
  Verdict verdict = {candidate.name, *standing.outcome, standing.reason, standing.isolated,
                     /*remembered=*/true};
  EditRecord([&](DecisionRecord& record) { record.verdicts.push_back(verdict); });
  return verdict;
}

void Supervisor::Remember(const Candidate& candidate, const std::string& scope,
                          const Verdict& verdict) {
  Store(VerdictKeyOf(candidate, scope), [&](Standing& standing) {
    standing = {0, 0, verdict.outcome, verdict.reason, verdict.isolated};
    return true;
  });
  EditRecord([&](DecisionRecord& record) {
    // A candidate that passed may still fail while it is timed.
    if (Verdict* earlier = Find(record.verdicts, candidate.name)) {
      *earlier = verdict;
    } else {
      record.verdicts.push_back(verdict);
    }
  });
  Emit({Event::Kind::kValidated, candidate.name, verdict.outcome, verdict.reason});
}

std::vector<Measurement> Supervisor::RecallMeasurements(const std::vector<Candidate>& candidates,
                                                        const std::string& scope) {
  std::vector<Measurement> all;
  for (const Candidate& candidate : candidates) {
    const Standing standing = history_.Get(FingerprintOfAll({KeyOf(candidate), scope}));
    if (!standing.measurement) return {};
    all.push_back(*standing.measurement);
    all.back().candidate = candidate.name;
    all.back().remembered = true;
  }
  EditRecord([&](DecisionRecord& record) { record.measurements = all; });
  return all;
}

void Supervisor::Remember(const Candidate& candidate, const std::string& scope,
                          const Measurement& times) {
  Store(FingerprintOfAll({KeyOf(candidate), scope}), [&](Standing& standing) {
    standing.measurement = times;
    return true;
  });
  EditRecord([&](DecisionRecord& record) { record.measurements.push_back(times); });
}

}  // namespace gearbox
