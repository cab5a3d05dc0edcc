// A contrast in words and figures. The text and the page both show these, and so cannot disagree.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/report/analysis.h"

namespace gearbox::report {

struct Line {
  enum class Kind : uint8_t { kSpeed, kOtherCost, kMetric, kRate };

  Kind kind;
  std::string label;
  bool higher_is_better;
  Interval interval;  // A ratio for the first two kinds, and else a difference.
  std::string control, arm, change, range;
  // Why a change for the worse is no harm, if it is none.
  std::string excuse;
};

// An arm beside the control, for one model and one set of devices.
struct Comparison {
  int model;
  bool is_of_rest;  // Of the devices that are in no exception, rather than of all.
  const Contrast* contrast;
  std::vector<Line> lines;
};

// Of all devices and then, if the verdict has exceptions, of the rest.
std::vector<Comparison> ComparisonsOf(const Analysis& analysis, const ArmResult& arm, int model);

}  // namespace gearbox::report
