#include "acceleration/device/probe_memory.h"

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <optional>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/file_lock.h"
#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "base/stored_file.h"

namespace gearbox {
namespace {

constexpr StoredFormat kFormat = {"PROB", 1, size_t{256} << 10};
constexpr char kSeparator = '\0';

// One death may be the user closing the app.
constexpr int kMostDeaths = 2;
constexpr int64_t kSecondsInDay = int64_t{24} * 60 * 60;
constexpr int64_t kAnswerLifetime = 30 * kSecondsInDay;
// A failure may have been passing.
constexpr int64_t kFailureLifetime = kSecondsInDay;
constexpr std::chrono::seconds kPatience{3};

struct Memory {
  // Probes that were begun and never ended. One of them may still be running, if the lock is held.
  int unfinished = 0;
  // None while a probe is unfinished.
  std::optional<absl::StatusOr<DeviceFacts>> answer;
};

void AppendField(absl::string_view field, std::string& payload) {
  payload.append(field.substr(0, field.find(kSeparator))).push_back(kSeparator);
}

void Store(const std::string& path, const std::string& key, const Memory& memory) {
  const bool has_failed = memory.answer && !memory.answer->ok();
  std::string payload;
  AppendField(key, payload);
  AppendField(absl::StrCat(std::time(nullptr)), payload);
  AppendField(absl::StrCat(memory.unfinished), payload);
  AppendField(has_failed ? absl::StrCat("!", memory.answer->status().message()) : "", payload);
  if (memory.answer && !has_failed) {
    for (const auto& [variable, value] : **memory.answer) {
      AppendField(variable, payload);
      AppendField(value, payload);
    }
  }
  if (!WriteStoredFile(path, kFormat, payload).ok() && memory.answer) {
    std::remove(path.c_str());  // The probe has ended, and must not count as a death.
  }
}

// Whatever is damaged, stale or for another key is as good as nothing.
Memory Recall(const std::string& path, const std::string& key) {
  const absl::StatusOr<StoredFile> file = ReadStoredFile(path, kFormat);
  if (!file.ok()) return {};
  const std::vector<absl::string_view> fields = absl::StrSplit(file->payload, kSeparator);
  Memory memory;
  int64_t written = 0;
  if (fields.size() < 5 || fields[0] != key || !absl::SimpleAtoi(fields[1], &written) ||
      !absl::SimpleAtoi(fields[2], &memory.unfinished)) {
    return {};
  }
  const bool has_failed = !fields[3].empty();
  const int64_t lifetime = has_failed ? kFailureLifetime : kAnswerLifetime;
  const int64_t now = std::time(nullptr);
  if (written < now - lifetime || written > now + lifetime) return {};
  if (memory.unfinished != 0) return memory;
  if (has_failed) return {0, Unavailable(fields[3].substr(1))};
  DeviceFacts facts;
  for (size_t i = 4; i + 1 < fields.size(); i += 2) facts.emplace(fields[i], fields[i + 1]);
  return {0, std::move(facts)};
}

}  // namespace

absl::StatusOr<DeviceFacts> ProbeOnce(const std::string& state_dir, const std::string& driver,
                                      const std::string& stamp,
                                      const std::function<absl::StatusOr<DeviceFacts>()>& probe) {
  if (state_dir.empty()) return probe();
  const std::string stem = absl::StrCat(state_dir, "/probes/", Fingerprint(driver));
  const std::string path = stem + ".probe";
  const std::string key = Fingerprint(stamp);
  if (Memory memory = Recall(path, key); memory.answer) return *std::move(memory.answer);

  // The lock is held throughout a probe, so its next holder knows that an unfinished one is dead.
  const absl::StatusOr<FileLock> lock = FileLock::Take(stem + ".lock", kPatience);
  Memory memory = Recall(path, key);
  if (memory.answer) return *std::move(memory.answer);
  const int deaths = memory.unfinished - (absl::IsDeadlineExceeded(lock.status()) ? 1 : 0);
  if (deaths >= kMostDeaths) {
    return Unavailable("it is not asked again, since ", kMostDeaths, " processes died asking it");
  }
  if (!lock.ok()) return probe();
  Store(path, key, {deaths + 1, std::nullopt});
  absl::StatusOr<DeviceFacts> answer = probe();
  Store(path, key, {0, answer});
  return answer;
}

}  // namespace gearbox
