#include "acceleration/launch_context.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "acceleration/state/crash_tracker.h"
#include "acceleration/state/default_folder.h"
#include "acceleration/validation/options.h"
#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

constexpr double kDefaultMemoryDays = 30;
constexpr double kMaxMemoryDays = 36500;

std::atomic<bool> protects_by_default{true};

std::chrono::milliseconds MemoryOf(const Settings& settings) {
  const schema::Policy* policy = settings.policy();
  const double days = policy != nullptr && policy->memory_days() >= 0
                          ? std::min(policy->memory_days(), kMaxMemoryDays)
                          : kDefaultMemoryDays;
  return std::chrono::milliseconds(static_cast<int64_t>(days * 24 * 3600 * 1000));
}

// LiteRT's settings for local tests name their own storage, which serves if the app names none.
ServiceOptions WithStateFolder(ServiceOptions options, const Settings& settings) {
  const tflite::ComputeSettings* compute = settings.compute_settings();
  const auto* local = compute != nullptr ? compute->settings_to_test_locally() : nullptr;
  if (options.state_dir.empty() && local != nullptr && local->storage_paths() != nullptr) {
    const tflite::BenchmarkStoragePaths& paths = *local->storage_paths();
    const std::string folder = flatbuffers::GetString(paths.data_directory_path());
    const std::string file = flatbuffers::GetString(paths.storage_file_path());
    if (!file.empty()) options.state_dir = file + ".gearbox";
    if (!folder.empty()) options.state_dir = folder + "/gearbox";
  }
  if (options.state_dir == kNoStateDir) options.state_dir.clear();
  return options;
}

class CacheCounter : public DelegateObserver {
 public:
  CacheCounter(DecisionLog& log, std::shared_ptr<DelegateObserver> next)
      : log_(log), next_(std::move(next)) {}

  void OnNodeRefused(const TfLiteContext* subgraph, int node, std::string_view reason) override {
    if (next_ != nullptr) next_->OnNodeRefused(subgraph, node, reason);
  }
  void OnOpTimed(const TfLiteContext* subgraph, std::string_view op_name,
                 std::chrono::nanoseconds duration) override {
    if (next_ != nullptr) next_->OnOpTimed(subgraph, op_name, duration);
  }
  void OnCacheUsed(std::string_view cache, bool hit) override {
    log_.EditRecord([&](DecisionRecord& record) {
      auto use = std::find_if(record.caches.begin(), record.caches.end(),
                              [&](const CacheUse& known) { return known.cache == cache; });
      if (use == record.caches.end()) use = record.caches.insert(use, {std::string(cache)});
      ++(hit ? use->hits : use->misses);
    });
    if (next_ != nullptr) next_->OnCacheUsed(cache, hit);
  }

 private:
  DecisionLog& log_;
  std::shared_ptr<DelegateObserver> next_;
};

}  // namespace

void EnableValidation(bool enabled) { protects_by_default = enabled; }

LaunchContext::LaunchContext(Settings settings, ServiceOptions options)
    : settings_(std::move(settings)),
      protects_by_default_(protects_by_default),
      default_state_dir_(options.state_dir.empty() ? DefaultStateDir() : ""),
      options_(WithStateFolder(std::move(options), settings_)),
      log_([this](const Event& event) {
        participation_.Observe(event);
        if (options_.trace != nullptr) options_.trace->AddEvent(event, circumstances_.model_name);
        if (options_.on_event) options_.on_event(event);
      }) {}

absl::StatusOr<std::unique_ptr<LaunchContext>> LaunchContext::Start(
    Settings settings, const ServiceOptions& options,
    absl::FunctionRef<ModelFacts()> describe_model, bool enrols, ModelSwitch* models) {
  std::unique_ptr<LaunchContext> self(new LaunchContext(std::move(settings), options));
  const std::string& state_dir = self->options_.state_dir;
  if (!state_dir.empty() || self->settings_.type() != SettingsType::kTFLiteSettings) {
    self->model_ = describe_model();
  }
  Device::Options device;
  device.facts = options.device_facts;
  device.compatibility_db = options.compatibility_db;
  device.state_dir = state_dir.empty() ? self->default_state_dir_ : state_dir;
  device.registry = options.registry;
  GEARBOX_ASSIGN_OR_RETURN(self->device_, Device::Open(std::move(device)));
  self->OpenHistory(state_dir);
  GEARBOX_RETURN_IF_ERROR(self->MakeDecision(describe_model, enrols, models));
  return self;
}

void LaunchContext::OpenHistory(const std::string& state_dir) {
  verdicts_.emplace(VerdictStore::Options{
      state_dir, MemoryOf(settings_), model_ ? model_->fingerprint : "", &settings_,
      options_.registry, [this] { return device_->SystemStamp(); },
      [this](const std::string& text) { log_.Warn(text); }});
  if (state_dir.empty()) return;
  for (const Event& event : CollectCrashes(state_dir)) log_.Emit(event);
}

void LaunchContext::SwitchModel(const std::string& variant, ModelSwitch& models,
                                absl::FunctionRef<ModelFacts()> describe_model) {
  if (variant == models.variant) return;
  if (models.variant.empty()) models.opened = *model_;
  if (const absl::Status status = models.UseVariant(variant); !status.ok()) {
    log_.Warn(absl::StrCat("the model's variant ", variant, " is not used: ", status.message()));
  }
  circumstances_.is_variant_unusable = variant != models.variant;
  if (circumstances_.is_variant_unusable) return;
  model_ = describe_model();
  OpenHistory(options_.state_dir);
}

DecisionInputs LaunchContext::FactsWith(std::map<std::string, std::string> attributes) const {
  DecisionInputs inputs;
  inputs.device_fact = [this](const std::string& variable) { return device_->Get(variable); };
  inputs.model = model_;
  inputs.attributes = std::move(attributes);
  for (const auto& [name, value] : options_.dimensions) inputs.attributes["app." + name] = value;
  return inputs;
}

absl::Status LaunchContext::MakeDecision(absl::FunctionRef<ModelFacts()> describe_model,
                                         bool enrols, ModelSwitch* models) {
  DecisionInputs inputs = FactsWith(options_.attributes);
  if (models != nullptr && !models->variant.empty()) inputs.model = models->opened;
  if (inputs.model) circumstances_.model_fingerprint = inputs.model->fingerprint;
  if (models != nullptr) {
    circumstances_.model_name = models->model_name;
    inputs.has_variant = [models](const std::string& name) { return models->HasVariant(name); };
    inputs.on_model_chosen = [&](const std::string& variant) {
      SwitchModel(variant, *models, describe_model);
      inputs.model = model_;
    };
  }
  inputs.num_threads = options_.num_threads;
  inputs.max_threads = options_.max_threads;
  participation_.Inform(inputs, /*may_make_unit_id=*/enrols);
  inputs.forced_arms = options_.forced_arms;
  inputs.is_barred = [&](const Candidate& candidate) {
    // The default folder is touched only once a candidate turns out to need it.
    if (verdicts_->state_dir().empty() && !default_state_dir_.empty() &&
        NeedsProtection(candidate, *options_.registry)) {
      if (!model_) model_ = describe_model();
      OpenHistory(default_state_dir_);
    }
    std::optional<std::string> reason = FindInHistory(candidate);
    if (reason) circumstances_.barred.insert(candidate.name);
    return reason;
  };
  GEARBOX_ASSIGN_OR_RETURN(decision_, Decide(settings_, inputs));
  if (options_.keeps_idle_delegate) decision_.pass_over_idle = false;
  if (models != nullptr) decision_.model_variant = models->variant;

  log_.EditRecord([this](DecisionRecord& record) {
    record.model_fingerprint = model_ ? model_->fingerprint : "";
    record.model_variant = decision_.model_variant;
    record.settings_fingerprint = Fingerprint(settings_.flatbuffer());
    record.matched_rules = decision_.matched_rules;
    for (const Candidate& one : decision_.candidates) record.candidates.push_back(one.name);
    record.excluded = decision_.excluded;
    record.experiments = decision_.experiments;
  });
  for (const std::string& warning : decision_.warnings) log_.Warn(warning);
  for (const auto& [candidate, reason] : decision_.excluded) {
    log_.Emit({Event::Kind::kExcluded, candidate, Outcome::kUnavailable, reason});
  }
  if (enrols) participation_.Enrol(settings_, inputs, decision_, circumstances_);
  return absl::OkStatus();
}

std::optional<std::string> LaunchContext::FindInHistory(const Candidate& candidate) {
  if (verdicts_->state_dir().empty() || candidate.is_cpu()) return std::nullopt;
  const Protection protection = ProtectionOf(candidate);
  const CandidateHistory past = verdicts_->Get(verdicts_->KeyOf(candidate));
  if (past.crashes > 0) NoteCrash(candidate);
  // Who turns the checks off wants the back end's answers, however wrong they are.
  if (past.is_failure() && (past.outcome != Outcome::kWrong || protection.checks_runs())) {
    return absl::StrCat("quarantined (", OutcomeName(*past.outcome), "): ", past.reason);
  }
  if (!protection.validates) return std::nullopt;
  const CandidateHistory verdict = verdicts_->Get(verdicts_->VerdictKeyOf(candidate));
  if (!verdict.is_failure()) return std::nullopt;
  circumstances_.failed_validation.insert(candidate.name);
  return absl::StrCat("failed validation (", OutcomeName(*verdict.outcome), "): ", verdict.reason);
}

Protection LaunchContext::ProtectionOf(const Candidate& candidate) const {
  return gearbox::ProtectionOf(candidate, settings_, *options_.registry, protects_by_default_);
}

bool LaunchContext::IsBuiltInCpu(const Candidate& candidate) const {
  return gearbox::IsBuiltInCpu(candidate, *options_.registry);
}

CrashMarker::Options LaunchContext::MarkerOptions(const Candidate& candidate) {
  CrashMarker::Options marker;
  // The CPU kernels are never quarantined, but an experiment counts their crashes.
  if (verdicts_->state_dir().empty() || (candidate.is_cpu() && !participation_.is_enrolled())) {
    return marker;
  }
  marker.state_dir = verdicts_->state_dir();
  marker.label = {candidate.is_cpu() ? "" : verdicts_->KeyOf(candidate), candidate.name,
                  model_->fingerprint, verdicts_->lifetime(), participation_.launch_number()};
  if (update_of_) marker.label.update = update_of_(candidate.name);
  const auto library = candidate.options.find("path");
  marker.driver = candidate.plugin.value_or("");
  if (library != candidate.options.end()) marker.driver += library->second;
  marker.is_built_in_cpu = IsBuiltInCpu(candidate);
  return marker;
}

std::unique_ptr<CrashMarker> LaunchContext::NewMarker(CrashMarker::Options options) {
  auto marker = std::make_unique<CrashMarker>(std::move(options));
  if (!marker->status().ok()) {
    log_.Warn(absl::StrCat("crashes will not be remembered: ", marker->status().message()));
  }
  return marker;
}

std::unique_ptr<CrashMarker> LaunchContext::Mark(const Candidate& candidate) {
  CrashMarker::Options marker = MarkerOptions(candidate);
  marker.run_timeout = ProtectionOf(candidate).run_timeout;
  marker.on_late_run = [this, &candidate, timeout = marker.run_timeout] {
    Quarantine(candidate, Outcome::kTimedOut,
               absl::StrCat("a run took longer than ", timeout.count(), " ms"));
  };
  return NewMarker(std::move(marker));
}

std::unique_ptr<CrashMarker> LaunchContext::MarkForValidation(const Candidate& candidate) {
  CrashMarker::Options marker = MarkerOptions(candidate);
  marker.notes_hangs = false;  // Validation has a deadline of its own.
  return NewMarker(std::move(marker));
}

PluginContext LaunchContext::ContextFor(PluginContext base) {
  base.observer = std::make_shared<CacheCounter>(log_, std::move(base.observer));
  if (!options_.state_dir.empty()) base.cache_directory = options_.state_dir + "/cache";
  if (!base.model.bytes.empty() && model_) base.model.fingerprint = model_->fingerprint;
  return base;
}

void LaunchContext::NoteCrash(const Candidate& candidate) {
  std::string key = verdicts_->KeyOf(candidate);
  const std::lock_guard lock(crashed_mutex_);
  crashed_.insert(std::move(key));
}

bool LaunchContext::HasCrashed(const Candidate& candidate) {
  std::unique_lock lock(crashed_mutex_);
  if (crashed_.empty() || candidate.is_cpu()) return false;
  lock.unlock();
  const std::string key = verdicts_->KeyOf(candidate);
  lock.lock();
  return crashed_.count(key) != 0;
}

void LaunchContext::Quarantine(const Candidate& candidate, Outcome outcome,
                               const std::string& reason) {
  log_.Bar({candidate.name, outcome, Invalid(reason)});
  const bool is_stored =
      verdicts_->Update(verdicts_->KeyOf(candidate), candidate, [&](CandidateHistory& entry) {
        entry.outcome = outcome;
        entry.reason = reason;
        entry.changed_at = {};
      });
  if (is_stored) log_.Emit({Event::Kind::kQuarantined, candidate.name, outcome, reason});
}

absl::Status LaunchContext::ErrorFor(const std::vector<Failure>& failures) const {
  return CombineFailures(decision_.excluded, failures);
}

}  // namespace gearbox
