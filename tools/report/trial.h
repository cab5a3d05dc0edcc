// An experiment's data as the analysis takes it: one summary for each device.

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gearbox::report {

// Times are in microseconds and memory in KiB. The tail is the 95th percentile.
enum Metric : uint8_t { kMedian, kTail, kSetUp, kMemory, kMetrics };
// What may have happened to a device in any of its launches.
enum AdverseEvent : uint8_t { kFellBack, kCrashed, kLeftArm, kAdverseEvents };

// The text belongs to whatever made the trial.
struct DeviceSummary {
  int arm = 0;
  std::array<double, kMetrics> logarithms = {};  // NaN where nothing was measured.
  std::array<bool, kAdverseEvents> adverse_events = {};
  int64_t launches = 0;
  int64_t runs = 0;
  int64_t missing_events = 0;
  bool has_unexplained_gap = false;  // Whether any of those may be a crash.
  std::string_view gpu_model;
  std::string_view soc_model;
  std::string_view candidate;       // The last that it ran on.
  std::string_view fallback_cause;  // The first.
  std::string_view guardrail;
};

struct ArmPlan {
  std::string name;
  double share = 0;  // Of the devices, as the weights have it.
  // What to deny so that a device runs as the control does.
  std::vector<std::string> candidates;
};

struct Trial {
  std::string key;
  std::vector<ArmPlan> arms;  // The first is the control.
  std::vector<DeviceSummary> devices;

  // Units that are not among the devices.
  int64_t forced_units = 0;
  int64_t switched_units = 0;  // Seen in more than one arm.
  // How many different ones the devices had.
  int designs = 1;
  int policies = 1;
  int models = 1;
};

}  // namespace gearbox::report
