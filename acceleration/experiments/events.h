// Takes experiments' events off a device. Gearbox never touches the network: the app exports the
// events, delivers them as it likes, and then acknowledges them.
//
//   absl::StatusOr<gearbox::ExportedEvents> events = gearbox::ExportEvents(state_dir);
//   if (events.ok() && Upload(events->lines)) {
//     gearbox::AcknowledgeEvents(state_dir, events->lines).IgnoreError();
//   }
//
// These calls are safe on any thread and in any process, also while models are running. They do
// file I/O, and may wait up to five seconds for another process.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gearbox {

// Fields may be added.
struct ExportedEvents {
  // JSON Lines in ASCII, oldest first; about a megabyte at most. docs/experiments.md has the
  // schema.
  std::string lines;
  // Such as events that were lost to damage or to the cap.
  std::vector<std::string> warnings;
};

// Every event that is not yet acknowledged, including dead processes' crashes and live ones' runs
// so far. Removes nothing, and an event is the same text each time that it is exported.
absl::StatusOr<ExportedEvents> ExportEvents(const std::string& state_dir);

// The same for what became of updates of the settings. docs/updates.md has their schema.
absl::StatusOr<ExportedEvents> ExportUpdateEvents(const std::string& state_dir);

// Removes the events, of either kind, that are whole lines of `lines`, and no others. Returns how
// many there were.
absl::StatusOr<int> AcknowledgeEvents(const std::string& state_dir, std::string_view lines);

}  // namespace gearbox
