// The versions of the system, and the values of the app's dimensions, that a trial is broken down
// by.

#pragma once

#include <map>
#include <vector>

#include "tools/report/enrolment.h"
#include "tools/report/trial.h"

namespace gearbox::report {

// Sets `trial.software`, and returns the groups in it that each setting belongs to. The settings'
// models are blank. What is the same on all devices makes no group.
std::map<Setting, std::vector<int>> GroupSoftware(const std::vector<const Enrolment*>& enrolments,
                                                  Trial& trial);

inline Setting WithoutModel(Setting setting) {
  setting.model = {};
  return setting;
}

// Keeps the `limit` names that have the highest counts. Returns how many others there were.
template <typename Name>
int KeepCommonest(std::map<Name, int64_t>& counts, size_t limit) {
  std::multimap<int64_t, Name> by_count;
  for (const auto& [name, count] : counts) by_count.emplace(-count, name);
  size_t rank = 0;
  for (const auto& [negated, name] : by_count) {
    if (++rank > limit) counts.erase(name);
  }
  return static_cast<int>(by_count.size() - counts.size());
}

}  // namespace gearbox::report
