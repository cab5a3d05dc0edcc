// Which events a full log gives up, and the event that records the loss.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gearbox::experiments {

struct Gap {
  // Shared with the earlier gap event that this one replaces and includes. Empty if there is none.
  std::string id;
  // Dropped events of this log whose loss leaves every rate in a report as it was.
  uint64_t routine_events = 0;
};

// Drops events until the rest, with `overhead` bytes for each, take at most `max_bytes`. Routine
// events go first and each unit's first crash and departure from its arm last; the oldest go first
// among equals. The order of the rest is kept.
Gap Trim(std::vector<std::string>& events, std::string_view log_id, size_t max_bytes,
         size_t overhead);

// The fields of a "gap" event, for EventLog::Append. Its unit and experiment are those of `model`,
// a whole event.
std::string GapFields(const Gap& gap, std::string_view model);

}  // namespace gearbox::experiments
