// What a state folder holds against candidates: for an app's support screen, and for its reports of
// how earlier processes ended. An empty `state_dir` means the default folder. These calls are safe
// on any thread and in any process, beside open runners.

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/record.h"

namespace gearbox {

// Why later launches leave a candidate out for one model. Fields may be added.
struct Quarantine {
  std::string candidate;
  std::string model_fingerprint;
  Outcome outcome = Outcome::kCrashed;
  std::string reason;
  // Null if it lasts until the model, the settings, the driver, the system or Gearbox changes.
  std::optional<std::chrono::system_clock::time_point> expires_at;
};

// Crashes, hangs, wrong results and failed validations, by candidate and model.
absl::StatusOr<std::vector<Quarantine>> ListQuarantines(const std::string& state_dir);

// Forgets those of the candidate with this name, or with an empty name all of them. Crashes that
// have not yet led to one, and abandoned validations, are forgotten too. The next Open validates
// afresh. Returns how many quarantines there were.
absl::StatusOr<size_t> ClearQuarantines(const std::string& state_dir,
                                        const std::string& candidate = "");

// The numbers are those of Android's ApplicationExitInfo.getReason(), and any of them may be given.
enum class ExitReason : int32_t {
  kUnknown = 0,
  kExitSelf = 1,
  kSignaled = 2,
  kLowMemory = 3,
  kCrash = 4,  // An exception in managed code.
  kCrashNative = 5,
  kNotResponding = 6,
  kUserRequested = 10,
};

// Says why an earlier process of the app ended, for the crashes that Gearbox cannot see by itself.
// It counts against a delegate only if the process was inside that delegate, and either crashed in
// native code or stopped responding with the call on its main thread. Reporting an exit again does
// nothing. Report exits before opening a model, so that experiments count them too.
absl::Status ReportProcessExit(const std::string& state_dir, int process_id, ExitReason reason);

}  // namespace gearbox
