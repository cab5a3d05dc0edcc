// What settings of any type say about validation and timing.

#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "acceleration/policy/candidate.h"
#include "acceleration/validation/comparison.h"
#include "configuration/settings.h"

namespace gearbox {

struct ValidationPlan {
  struct OutputRule {
    bool Matches(size_t output_position, const std::string& output_name) const {
      return name.empty() ? position == static_cast<int>(output_position) : name == output_name;
    }

    std::string name;
    int position;
    Tolerance tolerance;
  };

  static ValidationPlan From(const Settings& settings);

  Tolerance ToleranceFor(size_t position, const std::string& name) const;
  // The error budget of a candidate of this precision, or 0 if tolerances judge it.
  double BudgetAt(Precision precision) const;

  // For the tools, which validate candidates whatever the settings say.
  bool validates_all = false;

  std::optional<std::chrono::milliseconds> timeout;
  std::optional<int> seeded_inputs;
  bool in_process = false;
  Tolerance tolerance;
  std::vector<OutputRule> outputs;
  double max_error = 0;

  int64_t expected_runs = 0;
  std::chrono::milliseconds timing_budget{3000};
  // For LiteRT's BenchmarkEvents. May be empty.
  std::string event_file;
};

}  // namespace gearbox
