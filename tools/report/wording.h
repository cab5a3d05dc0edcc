// Numbers and names as people read them, the same in every form of the report.

#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "tools/report/statistics.h"
#include "tools/report/trial.h"

namespace gearbox::report {

struct Naming {
  const char* key;  // In JSON.
  const char* label;
};

inline constexpr Naming kCostNames[kCosts] = {{"latency", "Median latency"},
                                              {"tail_latency", "Tail latency (p95)"},
                                              {"set_up", "Set-up time"},
                                              {"peak_memory", "Peak memory"}};
inline constexpr Naming kIncidentNames[kIncidents] = {{"fallback", "Fell back"},
                                                      {"crash", "Crashed"},
                                                      {"guardrail", "Left by the guardrail"},
                                                      {"withheld", "Withheld by the policy"}};

// Each gives a dash for NaN.
std::string FormatCount(int64_t count);                // "12,345"
std::string FormatRatio(double ratio);                 // "0.62×"
std::string FormatRatioRange(const Interval& ratio);   // "0.55 to 0.70"
std::string FormatShare(double share);                 // "1.2%"
std::string FormatShareRange(const Interval& share);   // "0.4% to 2.9%"
std::string FormatPoints(double difference);           // "+1.2 points"
std::string FormatPointsRange(const Interval& range);  // "-0.3 to +2.7"
std::string FormatValue(Cost cost, double value);      // "12.3 ms"
std::string FormatAmount(double amount);               // "0.0125", for a metric.
std::string FormatSignedAmount(double amount);         // "+0.0125"
std::string FormatAmountRange(const Interval& range);  // "-0.01 to +0.03"

// "0.91 against 0.94", with as many digits as it takes to tell them apart.
std::string FormatChange(const Effect& effect);
// The control's and then the arm's, likewise.
std::pair<std::string, std::string> FormatAmounts(const Effect& effect);

std::string FormatDay(int day);                                 // "2030-01-31"
std::string FormatShortDay(int day);                            // "31 Jan"
std::string FormatList(const std::vector<std::string>& items);  // "a, b and c"
std::string FormatGroup(const Group& group);                    // "GPU mali_g72"

}  // namespace gearbox::report
