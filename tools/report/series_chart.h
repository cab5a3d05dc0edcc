// Inline SVG with a column for each day. Like the other charts it fits any width.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/report/series.h"

namespace gearbox::report {

// `days` are in order, and are not empty. `overall` gets a dashed line.
std::string RatiosByDay(const std::vector<DayResult>& days, double overall);

// A bar for each arm and day. `what` describes a device that is counted, such as "active".
std::string CountsByDay(const std::vector<DayResult>& days, int64_t Count::* part,
                        std::string_view what);

}  // namespace gearbox::report
