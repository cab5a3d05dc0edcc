// How deaths inside a delegate add up to a quarantine. The system may kill an app at any moment, so
// one death proves nothing: two condemn, and two launches that go well make up for one. An app that
// is killed now and then keeps its back end, and one that crashes at every other launch does not.

#pragma once

#include <cstdint>

#include "acceleration/state/crash_marker.h"
#include "acceleration/state/history.h"

namespace gearbox {

// Tells this process from all others, past and present.
uint64_t ThisProcess();

// Each returns whether it changed `standing`. Neither depends on the order in which the markers of
// one process are seen.

// For a marker that was left inside a delegate.
bool CountDeath(const CrashMarker::Remains& remains, Standing& standing);
// For a process that ran the delegate, and left it in good order.
bool Forgive(uint64_t process, Standing& standing);

}  // namespace gearbox
