#include "acceleration/state/history.h"

#include <algorithm>

#include "acceleration/state/payload.h"
#include "base/file_lock.h"
#include "base/folder.h"
#include "base/status_macros.h"
#include "base/stored_file.h"
#include "schema/state_generated.h"

namespace gearbox {
namespace {

constexpr StoredFormat kFormat = {"GBHI", 1, 16384};
constexpr char kSuffix[] = ".standing";
constexpr size_t kMaxReasonBytes = 2000;
constexpr std::chrono::seconds kLockPatience(2);

int64_t NowInMilliseconds() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

}  // namespace

History::History(const std::string& state_dir, std::chrono::milliseconds lifetime)
    : folder_(state_dir.empty() ? "" : state_dir + "/history/"), lifetime_(lifetime) {}

Standing History::Get(const std::string& key) const {
  Standing standing;
  if (folder_.empty()) return standing;
  const absl::StatusOr<StoredFile> file = ReadStoredFile(folder_ + key + kSuffix, kFormat);
  const auto* stored = file.ok() ? VerifiedRoot<stored::Standing>(file->payload) : nullptr;
  if (stored == nullptr) return standing;
  standing.deaths = stored->deaths();
  // In both directions, so that a clock that was once wrong cannot make an entry last for years.
  const int64_t now = NowInMilliseconds();
  if (stored->changed_at() < now - lifetime_.count() ||
      stored->changed_at() > now + lifetime_.count()) {
    return standing;
  }
  standing.suspicion = stored->suspicion();
  standing.last_dead = stored->last_dead();
  standing.last_forgiven = stored->last_forgiven();
  if (stored->outcome() >= 0) {
    // A later release's kind of failure is still a failure.
    standing.outcome = stored->outcome() <= static_cast<int>(Outcome::kTimedOut)
                           ? static_cast<Outcome>(stored->outcome())
                           : Outcome::kExecutionError;
  }
  standing.reason = flatbuffers::GetString(stored->reason());
  standing.isolated = stored->isolated();
  if (stored->median() >= 0) {
    using std::chrono::nanoseconds;
    standing.measurement = {"", nanoseconds(stored->set_up()), nanoseconds(stored->median()),
                            nanoseconds(stored->noise())};
  }
  return standing;
}

absl::Status History::Update(const std::string& key,
                             absl::FunctionRef<bool(Standing&)> edit) const {
  if (folder_.empty()) return absl::OkStatus();
  GEARBOX_ASSIGN_OR_RETURN(const FileLock lock, FileLock::Take(folder_ + "lock", kLockPatience));
  Standing standing = Get(key);
  if (!edit(standing)) return absl::OkStatus();
  standing.reason.resize(std::min(standing.reason.size(), kMaxReasonBytes));
  const Measurement times = standing.measurement.value_or(Measurement());
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(stored::CreateStandingDirect(
      builder, standing.suspicion, standing.deaths, NowInMilliseconds(),
      standing.outcome ? static_cast<int8_t>(*standing.outcome) : int8_t{-1},
      standing.reason.c_str(), standing.isolated, times.set_up.count(),
      standing.measurement ? times.median.count() : -1, times.noise.count(), standing.last_dead,
      standing.last_forgiven));
  GEARBOX_RETURN_IF_ERROR(WriteStoredFile(folder_ + key + kSuffix, kFormat, BytesOf(builder)));
  TrimFolder(folder_, kSuffix, kMaxEntries, kMaxEntries * kFormat.max_bytes);
  return absl::OkStatus();
}

}  // namespace gearbox
