// Turns the markers of dead processes into quarantines.
//
// Only evidence counts: a fatal signal from the delegate, a call that was long overdue, or the
// system's report of either. Two crashes quarantine a candidate, however far apart they are and
// however many launches went well between them. A third, after that has expired, does so for good.
//
// A marker that says anything is kept for a while after it is counted. Experiments look there for
// the crash of a launch, and an app's report of an exit may come later.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "acceleration/record.h"
#include "acceleration/state/marker_file.h"

namespace gearbox {

// Counts each marker whose owner is dead, once among all processes. Returns what there is to tell:
// crashes, quarantines and warnings.
std::vector<Event> CollectCrashes(const std::string& state_dir);

// The stage in which a delegate crashed or hung a launch whose process is dead, if one did.
std::optional<Stage> FindCrashOfLaunch(const std::string& state_dir, uint32_t launch);

// What happened, if a delegate crashed or hung a process, now dead, that had this update on trial.
std::optional<std::string> FindCrashOfUpdate(const std::string& state_dir, uint64_t update);

// What the system says of the end of a process.
enum class ExitKind : uint8_t { kNativeCrash, kNotResponding, kOther };

// Counts it against each delegate that the process was inside, unless the marker knows better. A
// process is counted once, however often it is reported.
absl::Status ExplainExit(const std::string& state_dir, int process_id, ExitKind kind);

}  // namespace gearbox
