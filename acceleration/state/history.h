#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "acceleration/record.h"

namespace gearbox {

// What is known of one model, candidate and driver. schema/state.fbs explains the fields.
struct CandidateHistory {
  static constexpr uint32_t kCrashesToQuarantine = 2;
  // After this many crashes a quarantine no longer expires.
  static constexpr uint32_t kMostCrashes = 3;

  bool is_failure() const { return outcome && *outcome != Outcome::kOk; }
  bool is_permanent() const { return crashes >= kMostCrashes && lifetime.count() > 0; }

  uint32_t crashes = 0;
  uint64_t last_crashed = 0;
  std::optional<Outcome> outcome;
  std::string reason;
  bool isolated = true;
  std::optional<Measurement> measurement;
  uint32_t attempts = 0;
  std::vector<uint64_t> coverage;

  std::string candidate;
  std::string model;
  std::string version;
  std::chrono::milliseconds lifetime{};
  // Writing an entry in which this is unset sets it to the present.
  std::chrono::system_clock::time_point changed_at;
};

// Histories by key, one small file each, shared between threads and processes.
class History {
 public:
  static constexpr size_t kMaxEntries = 512;
  static constexpr size_t kMaxCoverage = 1024;

  // With an empty `state_dir` nothing is remembered. An entry expires `lifetime` after it was
  // changed, or without one, as the entry itself says.
  History(const std::string& state_dir, std::optional<std::chrono::milliseconds> lifetime);

  // A blank entry if it is missing or damaged. One that has expired keeps only its count of
  // crashes, so that rare crashes add up too. `key` is a fingerprint.
  CandidateHistory Get(const std::string& key) const;

  // Reads, edits and writes under a lock. Nothing is written if `edit` returns false. After a
  // success the change survives a kill or a power cut.
  absl::Status Update(const std::string& key,
                      absl::FunctionRef<bool(CandidateHistory&)> edit) const;

  std::vector<std::string> Keys() const;
  absl::Status Erase(const std::string& key) const;

 private:
  std::string folder_;
  std::optional<std::chrono::milliseconds> lifetime_;
};

}  // namespace gearbox
