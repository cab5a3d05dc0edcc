// `gearbox bench` with several --settings.

#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tools/command.h"
#include "tools/workload.h"

namespace gearbox::tools {

// None is zero, so each has a logarithm.
struct Latency {
  Workload::Duration median, p90, p99;
};
Latency LatencyOf(const std::vector<Workload::Duration>& times);

struct ComparisonFlags {
  // After WorkloadFlags::AddTo, whose --settings it takes over.
  void AddTo(Command& command);

  std::vector<std::string> settings;
  int rounds = 12;
};

// Compares each of the settings with the first. `runs` is the least for each, over all rounds.
absl::Status CompareSettings(const WorkloadFlags& common, const ComparisonFlags& flags, int runs,
                             int warmup);

}  // namespace gearbox::tools
