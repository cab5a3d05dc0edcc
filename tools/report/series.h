// An arm beside the control, day by day.

#pragma once

#include <cstdint>
#include <vector>

#include "tools/report/contrast.h"

namespace gearbox::report {

// Of the devices that logged an event on one day, and of that day's runs alone.
struct DayResult {
  int day;
  Count arm;  // Those that crashed, of all.
  Count control;
  Effect median;
};

// In the order of the days. `members` are one model's, in the order of their hardware.
std::vector<DayResult> ByDay(const Trial& trial, const std::vector<Member>& members);

// The days that are worth a chart. A device's clock may be years out, so these are the busiest
// stretch of at most `longest` days, without nearly empty ones at its ends.
std::vector<DayResult> MainDays(const std::vector<DayResult>& days, int longest);

}  // namespace gearbox::report
