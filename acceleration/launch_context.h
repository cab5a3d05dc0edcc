#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "acceleration/decision_log.h"
#include "acceleration/device/device.h"
#include "acceleration/experiments/participation.h"
#include "acceleration/policy/decision.h"
#include "acceleration/policy/protection.h"
#include "acceleration/service_options.h"
#include "acceleration/state/crash_marker.h"
#include "acceleration/state/verdict_store.h"
#include "acceleration/trace/traced_step.h"
#include "base/fork_safety.h"

namespace gearbox {

// Lets a policy change which file a launch runs.
class ModelSwitch {
 public:
  virtual bool HasVariant(const std::string& name) const = 0;
  // Changes to that variant, or with "" back to the model that the app opened, unless it is too
  // late for that. A failure changes nothing.
  virtual absl::Status UseVariant(const std::string& name) = 0;

  std::string model_name;  // The app's.
  std::string variant;     // The one in use.
  ModelFacts opened;       // Of the model that the app opened. Known if a variant is in use.

 protected:
  ~ModelSwitch() = default;
};

// One opening of one model under one set of settings: the decision, and the parts that keep account
// of what comes of it. It runs nothing, so it serves Runner, the plug-in for LiteRT and the tools
// alike. Thread-safe.
class LaunchContext {
 public:
  // Counts the crashes of earlier processes, and decides. `describe_model` is called only if the
  // settings or a state folder need it. Only a launch of the app `enrols` in experiments, which
  // may make a unit id and logs events; an inquiry into what would happen does not. Without
  // `models`, which is used only in this call, the model has no variants.
  static absl::StatusOr<std::unique_ptr<LaunchContext>> Start(
      Settings settings, const ServiceOptions& options,
      absl::FunctionRef<ModelFacts()> describe_model, bool enrols = false,
      ModelSwitch* models = nullptr);

  const Settings& settings() const { return settings_; }
  // Its state_dir is the app's own folder, or empty.
  const ServiceOptions& options() const { return options_; }
  const Decision& decision() const { return decision_; }
  DecisionLog& log() { return log_; }
  VerdictStore& verdicts() { return *verdicts_; }
  // Whoever runs the model times each run with this.
  experiments::Participation& participation() { return participation_; }

  // What conditions would be tested against, if the app's attributes were these.
  DecisionInputs FactsWith(std::map<std::string, std::string> attributes) const;

  // For the app's trace, if it has one. `candidate` is borrowed.
  TracedStep TraceStep(const char* step, std::string_view candidate) const {
    return {options_.trace.get(), step, candidate, circumstances_.model_name};
  }

  Protection ProtectionOf(const Candidate& candidate) const;
  bool IsBuiltInCpu(const Candidate& candidate) const;

  // Gives the update on trial that a candidate's crash marker names, or 0. Call it before any
  // marker is made.
  void set_update_of(std::function<uint64_t(const std::string& candidate)> update_of) {
    update_of_ = std::move(update_of);
  }
  // A marker for calls into the candidate's delegate, with its deadline for runs. It must not
  // outlive this context.
  std::unique_ptr<CrashMarker> Mark(const Candidate& candidate);
  // One that notes only crashes, and may outlive it.
  std::unique_ptr<CrashMarker> MarkForValidation(const Candidate& candidate);
  // `base` with the state folder's cache, and an observer that also counts cache hits.
  PluginContext ContextFor(PluginContext base);

  // A crash counts for each candidate with the same back end and settings, whatever its name. Those
  // of earlier launches are known from the start.
  void NoteCrash(const Candidate& candidate);
  bool HasCrashed(const Candidate& candidate);

  // Keeps a candidate from the rest of this launch, and from later ones.
  void Quarantine(const Candidate& candidate, Outcome outcome, const std::string& reason);
  // The error for having run out of candidates.
  absl::Status ErrorFor(const std::vector<Failure>& failures) const;

 private:
  LaunchContext(Settings settings, ServiceOptions options);

  void OpenHistory(const std::string& state_dir);
  absl::Status MakeDecision(absl::FunctionRef<ModelFacts()> describe_model, bool enrols,
                            ModelSwitch* models);
  void SwitchModel(const std::string& variant, ModelSwitch& models,
                   absl::FunctionRef<ModelFacts()> describe_model);
  std::optional<std::string> FindInHistory(const Candidate& candidate);
  CrashMarker::Options MarkerOptions(const Candidate& candidate);
  std::unique_ptr<CrashMarker> NewMarker(CrashMarker::Options options);

  const Settings settings_;
  const bool protects_by_default_;
  const std::string default_state_dir_;  // Empty if it is not to be used.
  const ServiceOptions options_;
  std::optional<ModelFacts> model_;
  std::unique_ptr<Device> device_;
  std::optional<VerdictStore> verdicts_;
  Decision decision_;
  experiments::Circumstances circumstances_;
  ForkSafeMutex crashed_mutex_;
  std::set<std::string> crashed_;  // By VerdictStore::KeyOf.
  std::function<uint64_t(const std::string&)> update_of_;
  DecisionLog log_;
  experiments::Participation participation_{options_,
                                            [this](const auto& text) { log_.Warn(text); }};
};

}  // namespace gearbox
