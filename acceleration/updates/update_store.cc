#include "acceleration/updates/update_store.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/match.h"
#include "acceleration/experiments/bucketing.h"
#include "acceleration/experiments/identity.h"
#include "acceleration/state/crash_tracker.h"
#include "acceleration/state/default_folder.h"
#include "acceleration/updates/confinement.h"
#include "acceleration/updates/revision.h"
#include "acceleration/updates/update_log.h"
#include "base/file_lock.h"
#include "base/fingerprint.h"
#include "base/folder.h"
#include "base/status_macros.h"
#include "configuration/encoding/spelling.h"
#include "configuration/policy_check.h"
#include "configuration/policy_tables.h"
#include "schema/policy_generated.h"

namespace gearbox {
namespace {

using State = StoredUpdates::State;

constexpr char kFolder[] = "/settings/";
constexpr std::chrono::seconds kLockTimeout(2);
constexpr uint32_t kTrialLaunches = 3;
constexpr size_t kMaxReasonBytes = 1024;
constexpr char kNotUsed[] = "a stored update is not used";

int64_t RevisionOf(const StoredUpdates& held) { return held.latest ? RevisionOf(*held.latest) : 0; }

bool IsLatest(const Settings& update, const StoredUpdates& held) {
  return held.latest && ContentOf(*held.latest) == ContentOf(update);
}

// What would be gone back to, if an update that comes now were rolled back.
const std::optional<Settings>& LastGood(const StoredUpdates& held) {
  return held.state == State::kGood || held.state == State::kOnTrial ? held.latest : held.last_good;
}

void Supersede(StoredUpdates& held, const Settings& update) {
  held = {update, State::kNew, "", 0, 0, LastGood(held)};
}

// `is_repeat` says that the refusal has been logged before, as a rollback or an expiry.
absl::Status CheckAgainst(const StoredUpdates& held, const Settings& update, bool& is_repeat) {
  if (!held.latest) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(CheckOrder(update, *held.latest, "this device's policy"));
  is_repeat = held.is_withdrawn() && IsLatest(update, held);
  return is_repeat ? Invalid(held.reason, "; it needs a higher revision") : absl::OkStatus();
}

}  // namespace

UpdateStore::UpdateStore(const Settings& shipped, const ServiceOptions& service,
                         const UpdateOptions& options, std::function<std::string()> model)
    : shipped_(shipped),
      service_(service),
      options_(options),
      model_(std::move(model)),
      state_dir_(service.state_dir == kNoStateDir ? "" : service.state_dir) {}

// Telling of it.

void UpdateStore::Warn(std::string_view what, const absl::Status& cause) {
  if (cause.ok()) return;
  events_.push_back(
      {Event::Kind::kWarning, "", Outcome::kOk, absl::StrCat(what, ": ", cause.message())});
}

void UpdateStore::Log(const char* event, const Settings& update, std::string_view reason) {
  if (state_dir_.empty()) return;
  Warn("an update was not logged",
       LogUpdate(state_dir_, event, update, reason.substr(0, kMaxReasonBytes)));
}

// The log is written before the state, so a kill may repeat an event but never loses one.
void UpdateStore::SetState(StoredUpdates& held, State state, std::string_view reason) {
  constexpr const char* kEvents[] = {"kept", "stored", "tried", "rolled_back", "expired"};
  held.state = state;
  const int64_t revision = RevisionOf(held);
  // A model that has taken the update from the file for all models tells of its expiry itself.
  bool is_told = false;
  if (state == State::kExpired) {
    ForOtherModels([&](const StoredUpdates& other) { is_told |= RevisionOf(other) >= revision; });
  }
  if (!is_told && (revision > 0 || held.is_withdrawn())) {
    Log(kEvents[static_cast<int>(state)], *held.latest, reason);
  }
  if (!held.is_withdrawn()) return;
  held.reason = absl::StrCat("revision ", revision,
                             state == State::kExpired ? " was withdrawn: " : " was rolled back: ",
                             reason.substr(0, kMaxReasonBytes));
  if (is_told) return;
  events_.push_back({Event::Kind::kRolledBack, "", Outcome::kOk, held.reason});
  events_.push_back({Event::Kind::kWarning, "", Outcome::kOk, held.reason});
}

std::vector<Event> UpdateStore::TakeEvents() {
  const std::lock_guard lock(mutex_);
  return std::exchange(events_, {});
}

// Reading and writing.

int64_t UpdateStore::Now() const {
  return std::chrono::system_clock::to_time_t(options_.clock ? options_.clock()
                                                             : std::chrono::system_clock::now());
}

// A name outlasts the versions of an app. Without one, other shipped settings start afresh.
std::string UpdateStore::PathOf(const std::string& model) const {
  const std::string_view name = PolicyNameOf(shipped_);
  const std::string key = name.empty() ? Fingerprint(shipped_.flatbuffer()) : Fingerprint(name);
  return absl::StrCat(state_dir_, kFolder, key, model.empty() ? "" : "-", model, kUpdatesSuffix);
}

const std::string& UpdateStore::OwnPath() {
  if (own_path_.empty()) own_path_ = PathOf(model_());
  return own_path_;
}

uint64_t UpdateStore::TrialId(const Settings& update) {
  return Checksum(OwnPath().substr(state_dir_.size()) + ContentOf(update)) | 1;
}

StoredUpdates UpdateStore::Read(const std::string& path) {
  if (state_dir_.empty()) return {};
  absl::StatusOr<StoredUpdates> held = ReadUpdates(path);
  if (!absl::IsNotFound(held.status())) Warn(kNotUsed, held.status());
  if (!held.ok()) return {};
  for (std::optional<Settings>* stored : {&held->last_good, &held->latest}) {
    if (!*stored) continue;
    // A later version of the app may ship a revision that has overtaken it.
    const bool is_overtaken = RevisionOf(shipped_) >= std::max<int64_t>(RevisionOf(**stored), 1);
    const absl::Status trust =
        options_.verify && !is_overtaken ? options_.verify(**stored) : absl::OkStatus();
    Warn(kNotUsed, trust);
    if (is_overtaken || !trust.ok()) stored->reset();
  }
  if (!held->latest) return {std::move(held->last_good)};
  return *std::move(held);
}

// Does nothing in the store of one model.
void UpdateStore::ForOtherModels(absl::FunctionRef<void(const StoredUpdates&)> visit) {
  if (state_dir_.empty() || OwnPath() != PathOf("")) return;
  const std::string prefix = OwnPath().substr(0, OwnPath().rfind('.')) + "-";
  for (const std::string& name : ListFolder(state_dir_ + kFolder)) {
    const std::string path = absl::StrCat(state_dir_, kFolder, name);
    if (absl::StartsWith(path, prefix)) visit(Read(path));
  }
}

// Takes in what has happened since the file was written.
void UpdateStore::Review(StoredUpdates& held) {
  if (!held.latest) return;
  if (held.state == State::kOnTrial && !state_dir_.empty()) {
    if (const auto crash = FindCrashOfUpdate(state_dir_, TrialId(*held.latest))) {
      SetState(held, State::kRolledBack, *crash);
    }
  }
  const int64_t now = Now();
  if (held.last_good && ExpiryOf(*held.last_good) <= now) {
    if (held.is_withdrawn()) Log("expired", *held.last_good, "");  // It was in use.
    held.last_good.reset();
  }
  if (held.is_withdrawn() || ExpiryOf(*held.latest) > now) return;
  SetState(held, State::kExpired,
           absl::StrCat("it expired at ", View(held.latest->policy()->expires())));
  held.last_good.reset();
}

absl::Status UpdateStore::Edit(absl::FunctionRef<void(StoredUpdates&)> edit) {
  absl::StatusOr<FileLock> lock = absl::UnavailableError("");
  if (!state_dir_.empty()) lock = FileLock::Take(state_dir_ + kFolder + "lock", kLockTimeout);

  StoredUpdates own = Read(OwnPath());
  const std::string path_for_all = PathOf("");
  const StoredUpdates for_all = OwnPath() == path_for_all ? StoredUpdates() : Read(path_for_all);
  if (!own.latest) own = for_all;
  const std::string as_read = PackUpdates(own);
  // What could not be written, or has been lost from the file, still holds for this runner.
  const int64_t lead = RevisionOf(held_) - RevisionOf(own);
  if (lead < 0 || (lead == 0 && !is_unsaved_)) held_ = std::move(own);

  Review(held_);
  if (RevisionOf(for_all) > RevisionOf(held_)) {
    Supersede(held_, *for_all.latest);
    if (for_all.is_withdrawn()) held_ = for_all;
    Review(held_);
  }
  edit(held_);

  const std::string packed = PackUpdates(held_);
  is_unsaved_ = packed != as_read;
  if (!is_unsaved_ || state_dir_.empty()) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(lock.status());
  GEARBOX_RETURN_IF_ERROR(WriteUpdates(OwnPath(), packed));
  is_unsaved_ = false;
  return absl::OkStatus();
}

// Choosing.

absl::Status UpdateStore::CheckContent(const Settings& update) const {
  // Protobuf reads a download that was cut to nothing as valid settings.
  if (shipped_.policy() != nullptr && update.flatbuffer() == Settings().flatbuffer()) {
    return Invalid("empty settings cannot replace a policy");
  }
  if (update.policy() != nullptr) GEARBOX_RETURN_IF_ERROR(CheckPolicy(*update.policy()));
  const std::string_view name = PolicyNameOf(shipped_);
  if (!name.empty() && name != PolicyNameOf(update)) {
    return Invalid("name: the update is for ", encoding::Quoted(PolicyNameOf(update)),
                   ", and the shipped policy is ", encoding::Quoted(name));
  }
  return CheckPaths(update, shipped_, options_);
}

// It stays in its file, since a later version of the app may allow it.
bool UpdateStore::IsUsable(const std::optional<Settings>& stored) {
  if (!stored) return false;
  const absl::Status status = CheckContent(*stored);
  Warn(kNotUsed, status);
  return status.ok();
}

UpdateStore::Choice UpdateStore::Choose() {
  const std::lock_guard lock(mutex_);
  Choice choice;
  if (!held_.latest && (state_dir_.empty() || !FactsOf(state_dir_ + kFolder))) return choice;
  const auto choose = [&](StoredUpdates& held) {
    const bool uses_latest = !held.is_withdrawn() && IsUsable(held.latest);
    if (uses_latest) choice.updates.push_back(*held.latest);
    if (IsUsable(held.last_good)) choice.updates.push_back(*held.last_good);
    if (!uses_latest || held.state == State::kGood || RevisionOf(held) == 0) return;
    if (held.state == State::kNew) SetState(held, State::kOnTrial, "");
    if (std::exchange(held.last_process, ThisProcess()) != ThisProcess() &&
        ++held.launches > kTrialLaunches) {
      return SetState(held, State::kGood, "");
    }
    choice.trial = std::make_shared<UpdateTrial>(
        TrialId(*held.latest), choice.updates.size() > 1 ? *held.last_good : shipped_);
  };
  Warn("the state of an update was not stored", Edit(choose));
  return choice;
}

void UpdateStore::RollBack(const Settings& update, std::string_view reason) {
  const std::lock_guard lock(mutex_);
  Warn("a rollback was not stored", Edit([&](StoredUpdates& held) {
         if (held.state != State::kOnTrial || !IsLatest(update, held)) return;
         SetState(held, State::kRolledBack, reason);
       }));
}

// Taking an update.

absl::StatusOr<bool> UpdateStore::IsInRollout(const Settings& update) const {
  const schema::Rollout* rollout = update.policy() ? update.policy()->rollout() : nullptr;
  if (rollout == nullptr || rollout->share() >= 1) return true;
  std::string unit_id = service_.unit_id;
  if (unit_id.empty()) {
    if (state_dir_.empty()) return Invalid("rollout: it needs a unit id or a state folder");
    GEARBOX_ASSIGN_OR_RETURN(
        unit_id, experiments::StoredUnitId(experiments::FolderIn(state_dir_), /*may_make=*/true));
  }
  // The prefix keeps it independent of an experiment that has the same seed.
  const std::string seed = absl::StrCat("rollout:", View(rollout->seed()));
  return *experiments::Hash(seed, unit_id, /*version=*/2) < rollout->share();
}

absl::StatusOr<UpdateStore::Admission> UpdateStore::Examine(const Settings& update,
                                                            bool& is_repeat) {
  if (options_.verify) GEARBOX_RETURN_IF_ERROR(options_.verify(update));
  GEARBOX_RETURN_IF_ERROR(CheckContent(update));
  GEARBOX_RETURN_IF_ERROR(CheckOrder(update, shipped_, "the shipped policy"));
  Edit([](StoredUpdates& /*held*/) {}).IgnoreError();
  absl::Status order = CheckAgainst(held_, update, is_repeat);
  // An update for all models must not be stale for any.
  ForOtherModels([&](const StoredUpdates& other) {
    if (order.ok()) order = CheckAgainst(other, update, is_repeat);
  });
  GEARBOX_RETURN_IF_ERROR(order);
  const int64_t revision = RevisionOf(update);
  if (revision > 0 && revision == RevisionOf(shipped_)) return Admission{true, /*is_held=*/true};
  if (ExpiryOf(update) <= Now()) {
    return Invalid("the update expired at ", View(update.policy()->expires()));
  }

  Admission admission;
  admission.is_held = revision > 0 && revision == RevisionOf(held_);
  if (!admission.is_held) {
    GEARBOX_ASSIGN_OR_RETURN(admission.is_in_rollout, IsInRollout(update));
  }
  if (revision == 0 || (admission.is_held && held_.state == State::kGood)) return admission;
  // A process that crashed while it changed over has stored nothing but its marker.
  if (const auto crash =
          state_dir_.empty() ? std::nullopt : FindCrashOfUpdate(state_dir_, TrialId(update))) {
    Edit([&](StoredUpdates& held) {
      if (RevisionOf(held) >= revision) return;
      Supersede(held, update);
      SetState(held, State::kRolledBack, *crash);
    }).IgnoreError();
    GEARBOX_RETURN_IF_ERROR(CheckAgainst(held_, update, is_repeat));
  }
  const std::optional<Settings>& last_good = admission.is_held ? held_.last_good : LastGood(held_);
  admission.trial =
      std::make_shared<UpdateTrial>(TrialId(update), last_good ? *last_good : shipped_);
  return admission;
}

absl::StatusOr<UpdateStore::Admission> UpdateStore::Admit(const Settings& update) {
  const std::lock_guard lock(mutex_);
  bool is_repeat = false;
  absl::StatusOr<Admission> admission = Examine(update, is_repeat);
  if (!admission.ok() && !is_repeat) Log("refused", update, admission.status().message());
  return admission;
}

absl::Status UpdateStore::Put(const Settings& update, State state, std::string_view reason) {
  const std::lock_guard lock(mutex_);
  const int64_t revision = RevisionOf(update);
  if (revision > 0 && revision == RevisionOf(shipped_)) return absl::OkStatus();
  absl::Status order;
  const absl::Status written = Edit([&](StoredUpdates& held) {
    bool is_repeat = false;
    order = CheckAgainst(held, update, is_repeat);
    if (!order.ok()) return;
    const bool is_held = IsLatest(update, held);
    if (!is_held) Supersede(held, update);
    held.latest = update;  // It may bear other signatures.
    // A state only moves on, and a good update is on trial no more.
    if (is_held && (held.state == State::kGood || state <= held.state)) return;
    if (state == State::kOnTrial) {
      held.launches = 1;
      held.last_process = ThisProcess();
    }
    SetState(held, state, reason);
  });
  return order.ok() ? written : order;
}

}  // namespace gearbox
