#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "acceleration/device/device.h"
#include "acceleration/experiments/participation.h"
#include "acceleration/policy/decision.h"
#include "acceleration/record.h"
#include "acceleration/service_options.h"
#include "acceleration/state/crash_marker.h"
#include "acceleration/state/history.h"

namespace gearbox {

// The decision for one model under one set of settings, and the account of what came of it: the
// record, the events and the state folder. It runs nothing and needs no runtime, so it serves
// Runner and the plug-in for LiteRT alike. Thread-safe.
class Supervisor {
 public:
  // A marker that counts in its candidate's favour when it is closed after a run. It must not
  // outlive its supervisor.
  using Marker = std::unique_ptr<CrashMarker, std::function<void(CrashMarker*)>>;

  // Counts the crashes of earlier processes, and decides. `describe_model` is called only if the
  // settings or the state folder need it. Only a launch of the app `enrols` in experiments, which
  // may make a unit id and logs events; an inquiry into what would happen does not.
  static absl::StatusOr<std::unique_ptr<Supervisor>> Start(
      Settings settings, const ServiceOptions& options,
      absl::FunctionRef<ModelFacts()> describe_model, bool enrols = false);

  const Settings& settings() const { return settings_; }
  const ServiceOptions& options() const { return options_; }
  const Decision& decision() const { return decision_; }
  Device& device() const { return *device_; }
  // Whoever runs the model times each run with this.
  experiments::Participation& participation() { return participation_; }

  // Using a candidate.

  // Never null: without a working state folder, the marker records nothing.
  Marker Mark(const Candidate& candidate);
  // `base` with the state folder's cache, and an observer that also counts cache hits.
  PluginContext ContextFor(PluginContext base);
  // Whether the settings let the next candidate be tried after this one failed in set-up.
  bool MayPassOver(const Candidate& candidate, Outcome outcome) const;

  // Telling what happened.

  void OnFailed(const Candidate& candidate, Outcome outcome, const std::string& reason);
  // The record's nodes and partitions are the caller's to fill in.
  void OnSelected(const Candidate& candidate, const std::string& remark);
  // Keeps a candidate from later launches.
  void Quarantine(const Candidate& candidate, Outcome outcome, const std::string& reason);
  // Why it has been quarantined since the decision was made, if it has.
  std::optional<Attempt> NewQuarantine(const Candidate& candidate) const;
  // Each text is recorded once.
  void Warn(const std::string& text);
  void EditRecord(absl::FunctionRef<void(DecisionRecord&)> edit);

  DecisionRecord record() const;
  // An error that lists the exclusions, and the failures since the last call of either.
  absl::Status TakeFailure();
  void ForgetFailures();

  // Verdicts.

  // A fingerprint of the model, the candidate's settings, its driver, the system and this library.
  std::string KeyOf(const Candidate& candidate);
  // The same, and of the policy's validation settings.
  std::string VerdictKeyOf(const Candidate& candidate, const std::string& scope = "");
  // `scope` stands for whatever else a verdict or a measurement depends on. A failure whose scope
  // is empty also keeps its candidate out of later decisions. All four add to the record.
  std::optional<Verdict> Recall(const Candidate& candidate, const std::string& scope);
  void Remember(const Candidate& candidate, const std::string& scope, const Verdict& verdict);
  // One for each candidate, or else none.
  std::vector<Measurement> RecallMeasurements(const std::vector<Candidate>& candidates,
                                              const std::string& scope);
  void Remember(const Candidate& candidate, const std::string& scope, const Measurement& times);

 private:
  class CacheCounter;

  Supervisor(Settings settings, ServiceOptions options);

  void CountEarlierDeaths();
  void OnDeathFound(const CrashMarker::Remains& remains);
  void OnGoodEnd(const MarkerLabel& label);
  absl::Status MakeDecision(bool enrols);
  Marker NewMarker(const Candidate& candidate);
  std::optional<std::string> WhyBarred(const Candidate& candidate);
  bool Store(const std::string& key, absl::FunctionRef<bool(Standing&)> edit);
  void Emit(const Event& event);

  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  const Settings settings_;
  const ServiceOptions options_;
  const History history_;
  std::optional<ModelFacts> model_;
  std::unique_ptr<Device> device_;
  Decision decision_;

  mutable std::mutex mutex_;
  DecisionRecord record_;
  size_t new_failures_ = 0;
  std::map<std::string, Attempt> quarantined_;  // By name.
  std::map<std::string, std::string> keys_;     // By the fingerprint of a candidate's settings.
  experiments::Participation participation_{options_, [this](const auto& text) { Warn(text); }};
};

}  // namespace gearbox
