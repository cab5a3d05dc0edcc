#include "acceleration/state/crash_tracker.h"

#include <cerrno>
#include <cstddef>

#include "absl/strings/match.h"
#include "acceleration/state/history.h"
#include "base/file_lock.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

constexpr char kKeptFolder[] = "/exits/";
constexpr size_t kMostKept = 64;

std::vector<std::string> MarkersIn(const std::string& folder) {
  std::vector<std::string> paths;
  for (const std::string& name : ListFolder(folder)) {
    if (absl::EndsWith(name, kMarkerSuffix)) paths.push_back(folder + name);
  }
  return paths;
}

absl::Status Count(const std::string& state_dir, const DeadMarker& marker,
                   std::vector<Event>& events) {
  const MarkerLabel& label = marker.label;
  if (label.key.empty()) return absl::OkStatus();
  const Outcome outcome = marker.is_hang() ? Outcome::kTimedOut : Outcome::kCrashed;
  events.push_back(
      {Event::Kind::kCrashFound, label.candidate, outcome, "a process " + marker.Describe()});
  std::optional<Event> quarantine;
  GEARBOX_RETURN_IF_ERROR(
      History(state_dir, label.lifetime).Update(label.key, [&](CandidateHistory& entry) {
        // One process may leave several markers, or a collector may be killed before it moves one.
        if (entry.last_crashed == label.process) return false;
        entry.last_crashed = label.process;
        entry.candidate = label.candidate;
        entry.model = label.model;
        entry.version = label.version;
        entry.changed_at = {};
        if (++entry.crashes < CandidateHistory::kCrashesToQuarantine) return true;
        entry.outcome = outcome;
        entry.reason = "the process has repeatedly " + marker.Describe();
        quarantine = {Event::Kind::kQuarantined, label.candidate, outcome, entry.reason};
        return true;
      }));
  if (quarantine) events.push_back(*quarantine);
  return absl::OkStatus();
}

void Keep(const std::string& state_dir, const std::string& path) {
  const std::string folder = state_dir + kKeptFolder;
  if (!MakeFolder(folder).ok() || !RenameFile(path, absl::StrCat(folder, NameOf(path)))) {
    RemoveFile(path);
  }
  TrimFolder(folder, kMarkerSuffix, kMostKept, UINT64_MAX);
}

std::optional<DeadMarker> FindCrash(
    const std::string& state_dir, absl::FunctionRef<bool(const MarkerLabel&, FileRef)> is_wanted) {
  // In the order in which a marker moves, since another process may be moving it.
  for (const char* folder : {kMarkerFolder, kKeptFolder}) {
    for (const std::string& path : MarkersIn(state_dir + folder)) {
      const File file = File::Open(path, File::Mode::kRead);
      std::optional<DeadMarker> marker = DeadMarker::Read(file);
      if (marker && marker->is_crash() && is_wanted(marker->label, file)) return marker;
    }
  }
  return std::nullopt;
}

Evidence EvidenceFrom(ExitKind kind, const DeadMarker& marker) {
  if (kind == ExitKind::kNativeCrash) return Evidence::kCrashInCall;
  // An app stops responding when its main thread is stuck, whatever its other threads are in.
  const bool is_hang = kind == ExitKind::kNotResponding && marker.is_on_main_thread;
  return is_hang ? Evidence::kReportedHang : Evidence::kOtherCause;
}

}  // namespace

std::vector<Event> CollectCrashes(const std::string& state_dir) {
  std::vector<Event> events;
  for (const std::string& path : MarkersIn(state_dir + kMarkerFolder)) {
    const absl::StatusOr<FileLock> lock = FileLock::Take(path, std::chrono::milliseconds(0));
    if (!lock.ok()) continue;
    const std::optional<DeadMarker> marker = DeadMarker::Read(lock->file());
    const bool is_crash = marker && marker->is_crash();
    if (const absl::Status status = is_crash ? Count(state_dir, *marker, events) : absl::OkStatus();
        !status.ok()) {
      // It stays, for a launch that has room to count it.
      events.push_back({Event::Kind::kWarning, "", Outcome::kOk,
                        absl::StrCat("the history was not updated: ", status.message())});
    } else if (is_crash ||
               (marker && marker->stage != Stage::kIdle && marker->evidence == Evidence::kNone)) {
      Keep(state_dir, path);
    } else {
      RemoveFile(path);
    }
  }
  return events;
}

std::optional<Stage> FindCrashOfLaunch(const std::string& state_dir, uint32_t launch) {
  const std::optional<DeadMarker> marker =
      FindCrash(state_dir,
                [&](const MarkerLabel& label, FileRef /*file*/) { return label.launch == launch; });
  return marker ? std::optional(marker->stage) : std::nullopt;
}

std::optional<std::string> FindCrashOfUpdate(const std::string& state_dir, uint64_t update) {
  // A process that holds its marker lives, and its overdue call may yet return.
  const std::optional<DeadMarker> marker =
      FindCrash(state_dir, [&](const MarkerLabel& label, FileRef file) {
        return label.update == update && file.TryLock(FileRef::Lock::kShared);
      });
  if (!marker) return std::nullopt;
  return absl::StrCat("it crashed: ", marker->label.candidate, ": a process ", marker->Describe());
}

absl::Status ExplainExit(const std::string& state_dir, int process_id, ExitKind kind) {
  std::vector<Event> events = CollectCrashes(state_dir);
  for (const std::string& path : MarkersIn(state_dir + kKeptFolder)) {
    GEARBOX_ASSIGN_OR_RETURN(const FileLock lock, FileLock::Take(path, std::chrono::seconds(2)));
    std::optional<DeadMarker> marker = DeadMarker::Read(lock.file());
    if (!marker || marker->label.process_id != process_id || marker->is_crash() ||
        marker->evidence != Evidence::kNone) {
      continue;
    }
    marker->evidence = EvidenceFrom(kind, *marker);
    if (marker->is_crash()) GEARBOX_RETURN_IF_ERROR(Count(state_dir, *marker, events));
    const char evidence = static_cast<char>(marker->evidence);
    if (!lock.file().WriteAt(offsetof(MarkerCells, evidence), std::string_view(&evidence, 1))) {
      return absl::ErrnoToStatus(errno, path);
    }
  }
  return absl::OkStatus();
}

}  // namespace gearbox
