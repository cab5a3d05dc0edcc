// Inline SVG for the HTML report. A chart is one strip of a table row. Positions along it are
// percentages, so it fits any width and its text and marks keep their size.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/report/statistics.h"

namespace gearbox::report {

// Any text as HTML text, also safe within quotes.
std::string Escape(std::string_view text);

struct Axis {
  struct Tick {
    double value;
    std::string label;
  };

  // In per cent of the width. Values beyond the ends are put at the ends.
  double Position(double value) const;

  double low;
  double high;
  bool logarithmic;
  std::vector<Tick> ticks;
  double reference;  // Where "no change" is, or NaN.
  bool higher_is_better = false;
};

// Each is wide enough for the estimates and, within reason, for the intervals.
Axis RatioAxis(const std::vector<Interval>& ratios);
Axis DifferenceAxis(const std::vector<Interval>& differences);
// For the difference in a metric, in its own units.
Axis AmountAxis(const Interval& difference);
// For times in microseconds.
Axis TimeAxis(double shortest, double longest);

std::string AxisLabels(const Axis& axis);

// The start of an svg element. `description` is for screen readers and tooltips.
std::string OpenChart(const char* kind, int height, std::string_view description);
// It colours an interval that excludes the reference.
const char* IntervalClass(const Axis& axis, const Interval& interval);

// A dot on a line.
std::string IntervalChart(const Axis& axis, const Interval& interval, std::string_view description);

// The share of `values` in each of `bins` equal parts of the axis.
std::vector<double> BinShares(const Axis& axis, const std::vector<double>& values, int bins);
// `tallest` is the share that fills the height, and `typical` gets a mark.
std::string Histogram(const Axis& axis, const std::vector<double>& shares, double tallest,
                      double typical, std::string_view description);

}  // namespace gearbox::report
