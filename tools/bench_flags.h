// The flags of `bench`, under its own names and under those of LiteRT's benchmark_model.

#pragma once

#include <limits>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "tools/bench_comparison.h"
#include "tools/command.h"
#include "tools/input_layers.h"
#include "tools/unused_flags.h"
#include "tools/workload.h"

namespace gearbox::tools {

struct BenchFlags {
  // Whether any flag is given that a comparison of settings does not take.
  bool needs_one_setting() const;

  WorkloadFlags workload;
  ComparisonFlags comparison;
  int runs = 50;
  int warmup = 3;
  bool profile = false;
  // Runs go on past their count until the least time has gone by, and stop early after the most.
  double least_warmup_seconds = 0;
  double least_seconds = 0;
  double most_seconds = std::numeric_limits<double>::infinity();
  // If positive: the seconds to wait after each run, or instead the runs to start in a second.
  double run_delay = 0;
  double run_frequency = 0;
  bool require_full_delegation = false;
  bool dry_run = false;
  bool list_signatures = false;
  std::string name;
  std::string raw_output_file;
  bool profile_as_csv = false;
  std::string profile_file;
};

class BenchmarkModelFlags {
 public:
  // Call it after MODEL is declared, which --graph makes optional.
  void AddTo(Command& command);

  // Those that are given beat the command's own.
  absl::Status ApplyTo(BenchFlags& flags) const;

 private:
  absl::Status ApplyProfiling(BenchFlags& flags) const;

  std::optional<std::string> graph_, signature_, name_, output_file_;
  std::optional<std::string> warmup_min_secs_, min_secs_, max_secs_, run_delay_, run_frequency_;
  std::optional<std::string> profile_mode_, profile_file_, profile_csv_file_;
  std::optional<int> num_threads_, num_runs_, warmup_runs_;
  std::optional<bool> op_profiling_, full_delegation_, dry_run_, list_signatures_;
  InputLayerFlags input_layers_;
  UnusedFlags unused_;
};

}  // namespace gearbox::tools
