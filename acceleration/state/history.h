#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "acceleration/record.h"

namespace gearbox {

// What is known against one model, candidate and driver. schema/state.fbs explains the fields.
struct Standing {
  bool is_failure() const { return outcome && *outcome != Outcome::kOk; }

  int suspicion = 0;
  uint32_t deaths = 0;
  std::optional<Outcome> outcome;
  std::string reason;
  bool isolated = true;
  std::optional<Measurement> measurement;
  uint64_t last_dead = 0;
  uint64_t last_forgiven = 0;
};

// Standings by key, one small file each, shared between threads and processes.
class History {
 public:
  static constexpr size_t kMaxEntries = 512;

  // With an empty `state_dir` nothing is remembered. An entry expires `lifetime` after it was last
  // changed.
  History(const std::string& state_dir, std::chrono::milliseconds lifetime);

  // A blank standing if the entry is missing, expired or damaged. `key` is a fingerprint.
  Standing Get(const std::string& key) const;

  // Reads, edits and writes under a lock. Nothing is written if `edit` returns false. After a
  // success the change survives a kill or a power cut.
  absl::Status Update(const std::string& key, absl::FunctionRef<bool(Standing&)> edit) const;

 private:
  std::string folder_;
  std::chrono::milliseconds lifetime_;
};

}  // namespace gearbox
