// Finds the groups of devices that an arm harms.
//
// Groups overlap, so the clearest harm is set aside first, and the rest are tested without it. One
// GPU often gives clearer evidence than its family, and a family than any of its rare members. So a
// finding is widened along the hardware while the rest of the wider group shows the same harm. A
// family or a brand only gathers evidence: an exception names just those of its GPUs whose own
// devices show the harm, and never one that was not seen.

#pragma once

#include <vector>

#include "tools/report/harm.h"
#include "tools/report/segments.h"

namespace gearbox::report {

struct Exception {
  Group group;  // Several GPUs may be one.
  int model;    // With which the harm shows.
  Harm harm;
  Contrast contrast;  // Of all its devices with that model.
  double alpha;       // The level of the test that found it.
};

// The level of each of a segment's tests, if all segments together have `alpha`.
double LevelOf(const Segment& segment, const HarmTests& tests, double alpha);

// Sets groups aside until no segment shows harm.
std::vector<Exception> SetAsideHarmed(Breakdown& breakdown, const HarmTests& tests, double alpha);

}  // namespace gearbox::report
