// The flags of `bench`, under its own names and under those of LiteRT's benchmark_model.

#pragma once

#include <limits>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "tools/bench_comparison.h"
#include "tools/command.h"
#include "tools/workload.h"

namespace gearbox::tools {

struct BenchFlags {
  WorkloadFlags workload;
  ComparisonFlags comparison;
  int runs = 50;
  int warmup = 3;
  bool profile = false;
  // Runs go on past their count until the least time has gone by, and stop early after the most.
  double least_warmup_seconds = 0;
  double least_seconds = 0;
  double most_seconds = std::numeric_limits<double>::infinity();
  bool require_full_delegation = false;
};

class BenchmarkModelFlags {
 public:
  // Call it after MODEL is declared, which --graph makes optional.
  void AddTo(Command& command);

  // Those that are given beat the command's own.
  absl::Status ApplyTo(BenchFlags& flags) const;

 private:
  std::optional<std::string> graph_, signature_, input_layer_, input_layer_shape_;
  std::optional<std::string> warmup_min_secs_, min_secs_, max_secs_;
  std::optional<int> num_threads_, num_runs_, warmup_runs_;
  std::optional<bool> op_profiling_, full_delegation_, peak_memory_;
};

}  // namespace gearbox::tools
