// `gearbox bench` with several --settings.

#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tools/command.h"
#include "tools/workload.h"

namespace gearbox::tools {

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
