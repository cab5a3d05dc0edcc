// A trial's devices, summed by the hardware that a rule can name.

#pragma once

#include <array>
#include <string>
#include <vector>

#include "tools/report/statistics.h"
#include "tools/report/trial.h"

namespace gearbox::report {

struct Tally {
  void Add(const DeviceSummary& device);
  void Merge(const Tally& other);
  Count Of(AdverseEvent event) const { return {adverse_events[event], devices}; }

  int64_t devices = 0;
  int64_t never_ran = 0;  // Finished no run, though they did not crash.
  int64_t failed_validation = 0;
  int64_t missing_events = 0;
  int64_t with_gaps = 0;
  int64_t with_unexplained_gaps = 0;
  std::array<Sample, kMetrics> samples = {};
  std::array<int64_t, kAdverseEvents> adverse_events = {};
};

struct Contrast {
  Tally arm;
  Tally control;
};

// The devices for which one condition of a policy holds.
struct Segment {
  const char* kind;  // "GPU", "GPU family", "GPU brand" or "SoC".
  const char* variable;
  std::string value;
  bool is_pattern = false;    // Whether the condition is "matches" rather than "equals".
  std::vector<size_t> cells;  // Sorted.
};

// One arm and the control, in cells of devices that have the same GPU and SoC.
class Breakdown {
 public:
  Breakdown(const Trial& trial, int arm);

  // Those that have devices in both arms. None has every device, or just the devices of another.
  // GPUs come before their families, and those before their brands.
  const std::vector<Segment>& segments() const { return segments_; }

  // These two leave out what has been set aside.
  Contrast Total() const;
  Contrast Of(const Segment& segment) const;
  void SetAside(const Segment& segment);

 private:
  std::vector<Contrast> cells_;
  std::vector<Segment> segments_;
};

}  // namespace gearbox::report
