#include "acceleration/experiments/events.h"

#include <cerrno>

#include "acceleration/experiments/event_log.h"
#include "acceleration/experiments/identity.h"
#include "acceleration/experiments/launch_file.h"
#include "acceleration/updates/update_log.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

using experiments::EventLog;

constexpr std::chrono::seconds kLockTimeout{5};

// Whether a state folder has ever had a log in `folder`. Asking leaves nothing behind in it.
absl::StatusOr<bool> HasLog(const std::string& state_dir, const std::string& folder) {
  const std::optional<FileFacts> facts = FactsOf(state_dir);
  if (!facts) return FileError(state_dir, "open the folder");
  if (!facts->is_folder) return Invalid(state_dir, ": not a folder");
  if (FactsOf(folder)) return true;
  if (errno != ENOENT) return FileError(folder, "open the folder");
  return false;
}

absl::StatusOr<EventLog::Contents> Gather(const std::string& folder,
                                          std::vector<std::string>& warnings) {
  absl::StatusOr<EventLog> log = EventLog::Lock(folder, kLockTimeout);
  if (absl::IsUnimplemented(log.status())) return log.status();
  if (!log.ok()) {
    warnings.push_back(
        absl::StrCat(log.status().message(), "; launches that did not end cleanly are left out"));
    absl::StatusOr<EventLog::Contents> contents = EventLog::ReadUnlocked(folder);
    return contents.ok() ? contents : log.status();
  }
  for (const absl::Status& step :
       {experiments::LaunchFile::CollectAll(folder, *log), log->MarkDamagedEnd(), log->Sync()}) {
    if (!step.ok()) warnings.emplace_back(step.message());
  }
  if (log->dropped() > 0) {
    warnings.push_back(absl::StrCat(folder, ": the log was full or damaged, and lost ",
                                    log->dropped(), " events; export and acknowledge more often"));
  }
  return log->Read();
}

absl::StatusOr<ExportedEvents> Export(const std::string& state_dir, const std::string& folder) {
  ExportedEvents exported;
  GEARBOX_ASSIGN_OR_RETURN(const bool any, HasLog(state_dir, folder));
  if (!any) return exported;
  GEARBOX_ASSIGN_OR_RETURN(const EventLog::Contents contents, Gather(folder, exported.warnings));
  for (const std::string& event : contents.events) absl::StrAppend(&exported.lines, event, "\n");
  if (contents.damaged > 0) {
    exported.warnings.push_back(
        absl::StrCat(folder, ": damaged lines in the log were skipped: ", contents.damaged));
  }
  return exported;
}

}  // namespace

absl::StatusOr<ExportedEvents> ExportEvents(const std::string& state_dir) {
  return Export(state_dir, experiments::FolderIn(state_dir));
}

absl::StatusOr<ExportedEvents> ExportUpdateEvents(const std::string& state_dir) {
  return Export(state_dir, UpdateLogIn(state_dir));
}

absl::StatusOr<int> AcknowledgeEvents(const std::string& state_dir, std::string_view lines) {
  int total = 0;
  for (const std::string& folder : {experiments::FolderIn(state_dir), UpdateLogIn(state_dir)}) {
    GEARBOX_ASSIGN_OR_RETURN(const bool any, HasLog(state_dir, folder));
    if (!any) continue;
    GEARBOX_ASSIGN_OR_RETURN(EventLog log, EventLog::Lock(folder, kLockTimeout));
    GEARBOX_ASSIGN_OR_RETURN(const int removed, log.Remove(lines));
    total += removed;
  }
  return total;
}

}  // namespace gearbox
