// The three forms of the report.

#pragma once

#include <string>
#include <vector>

#include "tools/report/analysis.h"
#include "tools/report/log_reader.h"

namespace gearbox::report {

struct Report {
  std::vector<Analysis> experiments;
  InputSummary input;
  Period period;
  // What was done to a policy, in sentences.
  std::vector<std::string> changes;
};

std::string RenderText(const Report& report);
std::string RenderJson(const Report& report);
// One file with no script, which loads nothing.
std::string RenderHtml(const Report& report);

// "1,200 records read; 3 duplicates ignored; 1 bad line skipped."
std::string DescribeInput(const InputSummary& input);
// "from 2030-01-01 to 2030-01-31 (UTC)", or "" for all time.
std::string DescribePeriod(const Period& period);
// "fit the weights: p = 0.8 for any number of looks, and 0.3 for one".
std::string DescribeFit(const SampleRatio& sample_ratio);

}  // namespace gearbox::report
