// Numbers and names as people read them, the same in every form of the report.

#pragma once

#include <cstdint>
#include <string>

#include "tools/report/statistics.h"
#include "tools/report/trial.h"

namespace gearbox::report {

struct Naming {
  const char* key;  // In JSON.
  const char* label;
};

inline constexpr Naming kMetricNames[kMetrics] = {{"latency", "Median latency"},
                                                  {"tail_latency", "Tail latency (p95)"},
                                                  {"set_up", "Set-up time"},
                                                  {"peak_memory", "Peak memory"}};
inline constexpr Naming kAdverseEventNames[kAdverseEvents] = {
    {"fallback", "Fell back"}, {"crash", "Crashed"}, {"guardrail", "Left by the guardrail"}};

// Each gives a dash for NaN.
std::string FormatCount(int64_t count);                // "12,345"
std::string FormatRatio(double ratio);                 // "0.62×"
std::string FormatRatioRange(const Interval& ratio);   // "0.55 to 0.70"
std::string FormatShare(double share);                 // "1.2%"
std::string FormatShareRange(const Interval& share);   // "0.4% to 2.9%"
std::string FormatPoints(double difference);           // "+1.2 points"
std::string FormatPointsRange(const Interval& range);  // "-0.3 to +2.7"
std::string FormatValue(Metric metric, double value);  // "12.3 ms"

}  // namespace gearbox::report
