#include "acceleration/state/verdict_store.h"

#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "acceleration/policy/precision.h"
#include "base/fingerprint.h"
#include "base/version.h"
#include "configuration/encoding/copying.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

// Leaves out the name, so that a candidate's history follows it through a renaming.
std::string SettingsFingerprint(const Candidate& candidate) {
  std::string rest;
  for (const auto& [key, value] : candidate.options) rest += FingerprintOfAll({key, value});
  for (const std::string& op : candidate.excluded_ops) rest += Fingerprint(op);
  for (const int node : candidate.excluded_nodes) absl::StrAppend(&rest, ",", node);
  return FingerprintOfAll({candidate.plugin.value_or(""), candidate.settings.flatbuffer(), rest});
}

std::string DriverStamp(const Candidate& candidate, const PluginRegistry& registry) {
  const std::map<std::string, Driver> drivers = registry.Drivers();
  const auto driver = drivers.find(candidate.plugin.value_or(""));
  if (driver == drivers.end() || !driver->second.stamp) return "";
  return driver->second.stamp(candidate.settings.tflite_settings(), {candidate.options});
}

// Copied afresh, so that it does not change with the rest of the policy.
std::string ValidationFingerprint(const Settings& settings) {
  const schema::Policy* policy = settings.policy();
  // A table without fields has the defaults of any type.
  const void* table = policy != nullptr ? policy->validation() : nullptr;
  const Settings empty;
  if (table == nullptr) table = &empty.tflite_settings();
  return Fingerprint(encoding::CopyOf(*static_cast<const flatbuffers::Table*>(table),
                                      *encoding::FindTableType("Validation"), {}));
}

}  // namespace

VerdictStore::VerdictStore(Options options)
    : options_(std::move(options)), history_(options_.state_dir, options_.lifetime) {}

std::string VerdictStore::KeyOf(const Candidate& candidate) {
  const std::string settings = SettingsFingerprint(candidate);
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = keys_.find(settings); known != keys_.end()) return known->second;
  }
  const std::string key =
      FingerprintOfAll({options_.model_fingerprint, settings, kVersion,
                        DriverStamp(candidate, *options_.registry), options_.system_stamp()});
  const std::lock_guard lock(mutex_);
  return keys_.emplace(settings, key).first->second;
}

std::string VerdictStore::VerdictKeyOf(const Candidate& candidate, const std::string& scope) {
  // What takes the leftover nodes changes results only if it computes in half precision.
  const Candidate* other = candidate.for_leftovers.get();
  const bool other_counts = other != nullptr && PrecisionOf(*other) != Precision::kSingle;
  return FingerprintOfAll({KeyOf(candidate), other_counts ? SettingsFingerprint(*other) : "",
                           ValidationFingerprint(*options_.settings), scope});
}

CandidateHistory VerdictStore::Get(const std::string& key) const {
  {
    const std::lock_guard lock(mutex_);
    if (const auto own = written_.find(key); own != written_.end()) return own->second;
  }
  return history_.Get(key);
}

bool VerdictStore::Update(const std::string& key, const Candidate& candidate,
                          absl::FunctionRef<void(CandidateHistory&)> edit) {
  const auto apply = [&](CandidateHistory& entry) {
    entry.candidate = candidate.name;
    entry.model = options_.model_fingerprint;
    entry.version = kVersion;
    edit(entry);
    return true;
  };
  CandidateHistory own = Get(key);
  apply(own);
  {
    const std::lock_guard lock(mutex_);
    written_[key] = std::move(own);
  }
  const absl::Status status = history_.Update(key, apply);
  if (!status.ok()) options_.warn(absl::StrCat("the history was not updated: ", status.message()));
  return status.ok() && !options_.state_dir.empty();
}

void VerdictStore::Erase(const std::string& key) {
  history_.Erase(key).IgnoreError();
  const std::lock_guard lock(mutex_);
  written_.erase(key);
}

}  // namespace gearbox
