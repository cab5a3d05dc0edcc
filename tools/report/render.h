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
};

std::string RenderText(const Report& report);
std::string RenderJson(const Report& report);
// One file with no script, which loads nothing.
std::string RenderHtml(const Report& report);

// "1,200 records read; 3 duplicates ignored; 1 bad line skipped."
std::string DescribeInput(const InputSummary& input);

}  // namespace gearbox::report
