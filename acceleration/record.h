// What Gearbox decided, and why, as data. Fields may be added to each struct.

#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "configuration/settings.h"

namespace gearbox {

// Stored in the state folder by number. More may be added.
enum class Outcome : uint8_t {
  kOk,
  kUnavailable,       // Its plugin, library or device is missing.
  kCompilationError,  // It could not be created, applied, allocated or resized.
  kExecutionError,
  kNoNodes,  // Its delegate took nothing.
  kWrong,
  kCrashed,
  kTimedOut,
};

// "ok", "unavailable", "compilation_error", "execution_error", "no_nodes", "wrong", "crashed" or
// "timed_out".
const char* OutcomeName(Outcome outcome);

struct Attempt {
  std::string candidate;
  Outcome outcome = Outcome::kOk;
  std::string reason;  // Usually empty for a success.
};

// A candidate that was ruled out without being tried.
struct Exclusion {
  std::string candidate;
  std::string reason;
};

struct ArmAssignment {
  std::string key;  // The experiment's.
  std::string arm;
  bool forced = false;  // By the app or the policy, rather than by the unit id's hash.
  // If not empty, why this unit has left the arm and runs as the control does.
  std::string left_because;
};

// What validation found.
struct Verdict {
  std::string candidate;
  Outcome outcome = Outcome::kOk;
  std::string reason;
  bool isolated = true;     // False if no child process could be started.
  bool remembered = false;  // From an earlier launch.
};

// What FASTEST found.
struct Measurement {
  std::string candidate;
  std::chrono::nanoseconds set_up{};
  std::chrono::nanoseconds median{};
  std::chrono::nanoseconds noise{};  // The median's standard error.
  bool remembered = false;
};

struct CacheUse {
  std::string cache;
  int hits = 0;
  int misses = 0;
};

struct DecisionRecord {
  std::string model_fingerprint;
  std::string settings_fingerprint;
  std::vector<std::string> matched_rules;
  std::vector<std::string> candidates;  // Those that may be used, in order.
  std::vector<Exclusion> excluded;
  std::vector<ArmAssignment> experiments;
  std::vector<Verdict> verdicts;
  std::vector<Measurement> measurements;
  std::vector<Attempt> attempts;  // Oldest first; the last 64.
  std::vector<CacheUse> caches;
  std::vector<std::string> warnings;  // Such as a state folder that cannot be written.

  // The variant that runs in place of the model that the app opened, if any. The fingerprint above
  // is then the variant's.
  std::string model_variant;
  // The candidate in use.
  std::string candidate;
  std::string delegate;  // Its kind: "cpu", "xnnpack", "gpu", "external", "stable" and so on.
  Settings effective_settings;
  // Of the primary subgraph's own nodes. `partitions` has the node indices of each partition of the
  // candidate's own delegate.
  int total_nodes = 0;
  int delegated_nodes = 0;
  int default_delegate_nodes = 0;  // Refused by it, and taken by XNNPACK.
  std::vector<std::vector<int>> partitions;
  // Of the subgraph that the runner's own inputs and outputs belong to, which a signature may
  // choose.
  int entry_nodes = 0;
  int entry_delegated_nodes = 0;  // By the candidate's delegate or by XNNPACK.

  int64_t revision = 0;    // Of the policy in use.
  bool is_update = false;  // The settings in use are not those that the app shipped.

  bool is_isolated = false;  // The candidate in use lives in a child process.
};

// For an app's own telemetry.
struct Event {
  // More may be added.
  enum class Kind : uint8_t {
    kExcluded,     // A candidate was ruled out.
    kValidated,    // A candidate was validated just now; see `outcome`.
    kFailed,       // A candidate failed, or was passed over; see `outcome`.
    kSelected,     // A candidate is now in use. `duration` is the time that it took to get there.
    kCrashFound,   // An earlier process, or the runner's child, died in a candidate's delegate.
    kQuarantined,  // A candidate will not be used at later launches.
    kWarning,      // Only `reason` is set.
    kRolledBack,   // An update has failed or expired, and is used no more. Only `reason` is set.
  };

  Kind kind;
  std::string candidate;
  Outcome outcome = Outcome::kOk;
  std::string reason;
  std::chrono::nanoseconds duration{};
};

}  // namespace gearbox
