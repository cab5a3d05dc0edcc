// The sums that a report keeps of one unit's records. Their text belongs to the fleet.

#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <vector>

#include "tools/report/gaps.h"
#include "tools/report/record.h"

namespace gearbox::report {

// What may differ between one unit's launches.
struct Setting {
  auto tied() const { return std::tie(model, android_sdk_version, os, os_version, dimensions); }
  bool operator<(const Setting& other) const { return tied() < other.tied(); }

  std::string_view model, android_sdk_version, os, os_version, dimensions;
};

// Sums over launches, which do not depend on their order.
struct Usage {
  void AddRuns(const std::vector<BucketCount>& more);
  void AddDays(const std::vector<DayCount>& more);
  // `more.key` must last.
  void AddMetric(const MetricSum& more);
  // All but the days.
  void Merge(const Usage& other);
  double Runs() const;

  double crashes = 0, set_ups = 0, set_up_us = 0;
  uint64_t peak_rss_kb = 0;
  bool fell_back = false, withheld = false, left_arm = false;
  std::vector<BucketCount> histogram;                             // Sorted.
  std::vector<DayCount> days;                                     // Sorted.
  std::map<std::string_view, std::pair<double, double>> metrics;  // By key: the count and the sum.
};

// The logarithm of a quantile in microseconds, with a bucket's runs spread evenly across it. NaN
// without runs.
double LogQuantile(const std::vector<BucketCount>& histogram, double share);

// One unit's time in one arm, either forced or not. Of text that should not vary, the greatest is
// kept.
struct Enrolment {
  // Text, and the time and sequence number of the event that gave it.
  using Dated = std::tuple<uint64_t, uint64_t, std::string_view>;

  std::string_view experiment, unit, arm;
  bool is_forced = false;
  std::string_view design, arm_candidate, own_candidates, arm_model, policy, gpu_model, soc_model,
      device_model, guardrail, withheld;
  Dated last_candidate, first_cause;
  double launches = 0;
  double earlier_crashes = 0;  // Before the period.
  std::map<Setting, Usage> usages;
  // Every later event repeats that the unit left its arm. The first shows which model was to blame.
  const Setting* left_in = nullptr;
  uint64_t left_at_ms = 0;
  std::set<const LogCoverage*> logs;
};

}  // namespace gearbox::report
