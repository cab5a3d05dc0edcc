#include "acceleration/device/probe_memory.h"

#include <chrono>
#include <cstdint>
#include <ctime>
#include <optional>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "acceleration/state/crash_marker.h"
#include "acceleration/state/crash_tracker.h"
#include "acceleration/state/history.h"
#include "base/file_lock.h"
#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "base/stored_file.h"

namespace gearbox {
namespace {

constexpr StoredFormat kFormat = {"PROB", 1, size_t{256} << 10};
constexpr char kSeparator = '\0';

constexpr int64_t kSecondsInDay = int64_t{24} * 60 * 60;
constexpr int64_t kAnswerLifetime = 30 * kSecondsInDay;
// A failure may have been passing.
constexpr int64_t kFailureLifetime = kSecondsInDay;
constexpr std::chrono::seconds kLockTimeout{3};

using Answer = absl::StatusOr<DeviceFacts>;

void AppendField(absl::string_view field, std::string& payload) {
  payload.append(field.substr(0, field.find(kSeparator))).push_back(kSeparator);
}

void Store(const std::string& path, const std::string& key, const Answer& answer) {
  std::string payload;
  AppendField(key, payload);
  AppendField(absl::StrCat(std::time(nullptr)), payload);
  AppendField("0", payload);
  AppendField(answer.ok() ? "" : absl::StrCat("!", answer.status().message()), payload);
  for (const auto& [variable, value] : answer.value_or(DeviceFacts())) {
    AppendField(variable, payload);
    AppendField(value, payload);
  }
  WriteStoredFile(path, kFormat, payload).IgnoreError();
}

// Whatever is damaged, stale or for another key is as good as nothing.
std::optional<Answer> Recall(const std::string& path, const std::string& key) {
  const absl::StatusOr<StoredFile> file = ReadStoredFile(path, kFormat);
  if (!file.ok()) return std::nullopt;
  const std::vector<absl::string_view> fields = absl::StrSplit(file->payload, kSeparator);
  int64_t written = 0;
  if (fields.size() < 5 || fields[0] != key || !absl::SimpleAtoi(fields[1], &written)) {
    return std::nullopt;
  }
  const bool has_failed = !fields[3].empty();
  const int64_t lifetime = has_failed ? kFailureLifetime : kAnswerLifetime;
  const int64_t now = std::time(nullptr);
  if (written < now - lifetime || written > now + lifetime) return std::nullopt;
  if (has_failed) return Unavailable(fields[3].substr(1));
  DeviceFacts facts;
  for (size_t i = 4; i + 1 < fields.size(); i += 2) facts.emplace(fields[i], fields[i + 1]);
  return facts;
}

}  // namespace

Answer ProbeOnce(const std::string& state_dir, const std::string& driver, const std::string& stamp,
                 const std::function<Answer()>& probe) {
  if (state_dir.empty()) return probe();
  const std::string stem = absl::StrCat(state_dir, "/probes/", Fingerprint(driver));
  const std::string path = stem + ".probe";
  const std::string key = Fingerprint(stamp);
  if (std::optional<Answer> known = Recall(path, key)) return *std::move(known);

  // Without the lock, the driver is merely asked twice.
  const absl::StatusOr<FileLock> lock = FileLock::Take(stem + ".lock", kLockTimeout);
  if (std::optional<Answer> known = Recall(path, key)) return *std::move(known);
  const MarkerLabel label = {FingerprintOfAll({driver, stamp}), "the probe of " + driver, "",
                             std::chrono::seconds(kAnswerLifetime)};
  CollectCrashes(state_dir);
  if (const CandidateHistory past = History(state_dir, label.lifetime).Get(label.key);
      past.is_failure()) {
    return Unavailable("it is not asked again, since ", past.crashes, " processes died asking it");
  }
  CrashMarker marker({state_dir, label, driver});
  const CrashMarker::Scope scope = marker.Enter(Stage::kSetUp);
  Answer answer = probe();
  if (!absl::IsResourceExhausted(answer.status())) Store(path, key, answer);
  return answer;
}

}  // namespace gearbox
