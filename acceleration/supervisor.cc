#include "acceleration/supervisor.h"

#include <algorithm>
#include <utility>

#include "acceleration/state/suspicion.h"
#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

constexpr size_t kMaxAttempts = 64;
constexpr size_t kMaxWarnings = 32;
constexpr double kDefaultMemoryDays = 30;
constexpr double kMaxMemoryDays = 36500;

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
  if (!options.state_dir.empty() || local == nullptr || local->storage_paths() == nullptr) {
    return options;
  }
  const std::string folder = flatbuffers::GetString(local->storage_paths()->data_directory_path());
  const std::string file = flatbuffers::GetString(local->storage_paths()->storage_file_path());
  if (!file.empty()) options.state_dir = file + ".gearbox";
  if (!folder.empty()) options.state_dir = folder + "/gearbox";
  return options;
}

void AddAttempt(DecisionRecord& record, Attempt attempt) {
  if (record.attempts.size() == kMaxAttempts) record.attempts.erase(record.attempts.begin());
  record.attempts.push_back(std::move(attempt));
}

}  // namespace

class Supervisor::CacheCounter : public DelegateObserver {
 public:
  CacheCounter(Supervisor& supervisor, std::shared_ptr<DelegateObserver> next)
      : supervisor_(supervisor), next_(std::move(next)) {}

  void OnNodeRefused(const TfLiteContext* subgraph, int node, std::string_view reason) override {
    if (next_ != nullptr) next_->OnNodeRefused(subgraph, node, reason);
  }
  void OnOpTimed(const TfLiteContext* subgraph, std::string_view op_name,
                 std::chrono::nanoseconds duration) override {
    if (next_ != nullptr) next_->OnOpTimed(subgraph, op_name, duration);
  }
  void OnCacheUsed(std::string_view cache, bool hit) override {
    supervisor_.EditRecord([&](DecisionRecord& record) {
      auto use = std::find_if(record.caches.begin(), record.caches.end(),
                              [&](const CacheUse& known) { return known.cache == cache; });
      if (use == record.caches.end()) use = record.caches.insert(use, {std::string(cache)});
      ++(hit ? use->hits : use->misses);
    });
    if (next_ != nullptr) next_->OnCacheUsed(cache, hit);
  }

 private:
  Supervisor& supervisor_;
  std::shared_ptr<DelegateObserver> next_;
};

Supervisor::Supervisor(Settings settings, ServiceOptions options)
    : settings_(std::move(settings)),
      options_(WithStateFolder(std::move(options), settings_)),
      history_(options_.state_dir, MemoryOf(settings_)) {}

absl::StatusOr<std::unique_ptr<Supervisor>> Supervisor::Start(
    Settings settings, const ServiceOptions& options,
    absl::FunctionRef<ModelFacts()> describe_model, bool enrols) {
  std::unique_ptr<Supervisor> self(new Supervisor(std::move(settings), options));
  if (!options.state_dir.empty() || self->settings_.type() != SettingsType::kTFLiteSettings) {
    self->model_ = describe_model();
    self->record_.model_fingerprint = self->model_->fingerprint;
  }
  self->record_.settings_fingerprint = Fingerprint(self->settings_.flatbuffer());
  Device::Options device;
  device.facts = options.device_facts;
  device.compatibility_db = options.compatibility_db;
  device.state_dir = self->options_.state_dir;
  device.registry = options.registry;
  GEARBOX_ASSIGN_OR_RETURN(self->device_, Device::Open(std::move(device)));
  self->CountEarlierDeaths();
  GEARBOX_RETURN_IF_ERROR(self->MakeDecision(enrols));
  return self;
}

void Supervisor::CountEarlierDeaths() {
  if (options_.state_dir.empty()) return;
  CrashMarker::Collect(options_.state_dir, [this](const CrashMarker::Remains& remains) {
    if (remains.stage != Stage::kIdle) {
      OnDeathFound(remains);
    } else if (remains.has_run) {
      OnGoodEnd(remains.label);
    }
  });
}

void Supervisor::OnDeathFound(const CrashMarker::Remains& remains) {
  const std::string& name = remains.label.candidate;
  std::optional<std::string> condemned;
  const bool stored = Store(remains.label.key, [&](Standing& standing) {
    if (!CountDeath(remains, standing)) return false;
    if (standing.outcome == Outcome::kCrashed) condemned = standing.reason;
    return true;
  });
  Emit({Event::Kind::kCrashFound, name, Outcome::kCrashed,
        absl::StrCat("a process died inside its delegate, in ", StageName(remains.stage))});
  if (stored && condemned) Emit({Event::Kind::kQuarantined, name, Outcome::kCrashed, *condemned});
}

void Supervisor::OnGoodEnd(const MarkerLabel& label) {
  const auto forgive = [&label](Standing& standing) { return Forgive(label.process, standing); };
  // There is seldom anything to forgive, and finding that out takes no lock.
  if (Standing standing = history_.Get(label.key); forgive(standing)) Store(label.key, forgive);
}

absl::Status Supervisor::MakeDecision(bool enrols) {
  Situation situation;
  situation.device_fact = [this](const std::string& variable) { return device_->Get(variable); };
  situation.model = model_;
  situation.attributes = options_.attributes;
  situation.num_threads = options_.num_threads;
  participation_.Inform(situation, /*may_make_unit_id=*/enrols);
  situation.forced_arms = options_.forced_arms;
  situation.is_barred = [this](const Candidate& candidate) { return WhyBarred(candidate); };
  GEARBOX_ASSIGN_OR_RETURN(decision_, Decide(settings_, situation));

  record_.matched_rules = decision_.matched_rules;
  for (const Candidate& candidate : decision_.candidates) {
    record_.candidates.push_back(candidate.name);
  }
  record_.excluded = decision_.excluded;
  record_.experiments = decision_.experiments;
  for (const std::string& warning : decision_.warnings) Warn(warning);
  for (const Exclusion& exclusion : decision_.excluded) {
    Emit({Event::Kind::kExcluded, exclusion.candidate, Outcome::kUnavailable, exclusion.reason});
  }
  if (enrols) participation_.Enrol(settings_, situation, decision_);
  return absl::OkStatus();
}

std::optional<std::string> Supervisor::WhyBarred(const Candidate& candidate) {
  if (options_.state_dir.empty() || candidate.is_cpu()) return std::nullopt;
  if (const Standing standing = history_.Get(KeyOf(candidate)); standing.is_failure()) {
    return absl::StrCat("quarantined (", OutcomeName(*standing.outcome), "): ", standing.reason);
  }
  if (const Standing verdict = history_.Get(VerdictKeyOf(candidate)); verdict.is_failure()) {
    return absl::StrCat("failed validation (", OutcomeName(*verdict.outcome),
                        "): ", verdict.reason);
  }
  return std::nullopt;
}

// Using a candidate.

Supervisor::Marker Supervisor::Mark(const Candidate& candidate) {
  Marker marker = NewMarker(candidate);
  if (participation_.is_enrolled()) marker->Watch(participation_);
  return marker;
}

Supervisor::Marker Supervisor::NewMarker(const Candidate& candidate) {
  if (!options_.state_dir.empty() && !candidate.is_cpu()) {
    const std::string key = KeyOf(candidate);
    absl::StatusOr<std::unique_ptr<CrashMarker>> marker = CrashMarker::Create(
        options_.state_dir, {key, candidate.name, history_.Get(key).deaths, ThisProcess()});
    if (marker.ok()) {
      return {marker->release(), [this](CrashMarker* closed) {
                if (closed->has_run()) OnGoodEnd(closed->label());
                delete closed;
              }};
    }
    Warn(absl::StrCat("crashes will not be remembered: ", marker.status().message()));
  }
  return {new CrashMarker, std::default_delete<CrashMarker>()};
}

PluginContext Supervisor::ContextFor(PluginContext base) {
  base.observer = std::make_shared<CacheCounter>(*this, std::move(base.observer));
  if (!options_.state_dir.empty()) base.cache_directory = options_.state_dir + "/cache";
  return base;
}

bool Supervisor::MayPassOver(const Candidate& candidate, Outcome outcome) const {
  return decision_.fall_back_on_compilation_error ||
         (candidate.is_default && outcome == Outcome::kUnavailable);
}

// Telling what happened.

void Supervisor::OnFailed(const Candidate& candidate, Outcome outcome, const std::string& reason) {
  EditRecord([&](DecisionRecord& record) {
    // A candidate has one entry for each time that it was taken up.
    if (!record.attempts.empty() && record.attempts.back().candidate == candidate.name &&
        record.attempts.back().outcome == Outcome::kOk) {
      record.attempts.pop_back();
    }
    AddAttempt(record, {candidate.name, outcome, reason});
    ++new_failures_;
  });
  Emit({Event::Kind::kFailed, candidate.name, outcome, reason});
}

void Supervisor::OnSelected(const Candidate& candidate, const std::string& remark) {
  EditRecord([&](DecisionRecord& record) {
    AddAttempt(record, {candidate.name, Outcome::kOk, remark});
    record.candidate = candidate.name;
    record.delegate = candidate.kind;
    record.effective_settings = candidate.settings;
  });
  Emit({Event::Kind::kSelected, candidate.name, Outcome::kOk, remark,
        std::chrono::steady_clock::now() - started_});
}

void Supervisor::Quarantine(const Candidate& candidate, Outcome outcome,
                            const std::string& reason) {
  {
    const std::lock_guard lock(mutex_);
    quarantined_[candidate.name] = {candidate.name, outcome, reason};
  }
  if (options_.state_dir.empty()) return;
  const bool stored = Store(KeyOf(candidate), [&](Standing& standing) {
    standing.outcome = outcome;
    standing.reason = reason;
    return true;
  });
  if (stored) Emit({Event::Kind::kQuarantined, candidate.name, outcome, reason});
}

std::optional<Attempt> Supervisor::NewQuarantine(const Candidate& candidate) const {
  const std::lock_guard lock(mutex_);
  const auto found = quarantined_.find(candidate.name);
  if (found == quarantined_.end()) return std::nullopt;
  return found->second;
}

void Supervisor::Warn(const std::string& text) {
  bool is_new = false;
  EditRecord([&](DecisionRecord& record) {
    is_new = record.warnings.size() < kMaxWarnings &&
             std::count(record.warnings.begin(), record.warnings.end(), text) == 0;
    if (is_new) record.warnings.push_back(text);
  });
  if (is_new) Emit({Event::Kind::kWarning, "", Outcome::kOk, text});
}

void Supervisor::EditRecord(absl::FunctionRef<void(DecisionRecord&)> edit) {
  const std::lock_guard lock(mutex_);
  edit(record_);
}

DecisionRecord Supervisor::record() const {
  const std::lock_guard lock(mutex_);
  return record_;
}

absl::Status Supervisor::TakeFailure() {
  const std::lock_guard lock(mutex_);
  std::string message;
  const auto add = [&message](const auto&... pieces) {
    absl::StrAppend(&message, message.empty() ? "" : "\n", pieces...);
  };
  for (const auto& [candidate, reason] : record_.excluded) add("not on ", candidate, ": ", reason);
  bool all_unavailable = true;
  const size_t count = std::min(std::exchange(new_failures_, 0), record_.attempts.size());
  for (auto attempt = record_.attempts.end() - static_cast<ptrdiff_t>(count);
       attempt != record_.attempts.end(); ++attempt) {
    add("on ", attempt->candidate, ": ", attempt->reason);
    all_unavailable &= attempt->outcome == Outcome::kUnavailable;
  }
  if (message.empty()) add("the settings leave no candidate");
  return all_unavailable ? Unavailable(message) : Invalid(message);
}

void Supervisor::ForgetFailures() {
  const std::lock_guard lock(mutex_);
  new_failures_ = 0;
}

bool Supervisor::Store(const std::string& key, absl::FunctionRef<bool(Standing&)> edit) {
  const absl::Status status = history_.Update(key, edit);
  if (!status.ok()) Warn(absl::StrCat("the history was not updated: ", status.message()));
  return status.ok();
}

void Supervisor::Emit(const Event& event) {
  participation_.Observe(event);
  if (options_.on_event) options_.on_event(event);
}

}  // namespace gearbox
