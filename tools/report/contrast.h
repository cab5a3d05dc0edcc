// One arm beside the control, over some of a trial's devices and for one model.

#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tools/report/statistics.h"
#include "tools/report/trial.h"

namespace gearbox::report {

struct Tally {
  Count Of(Incident incident) const { return {incidents[incident], devices}; }

  int64_t devices = 0;
  int64_t never_ran = 0;  // Finished no run, though they did not crash.
  int64_t stopped = 0;    // By the guardrail, and not for a crash.
  int64_t strayed = 0;    // Fell back, or had the arm withheld.
  std::array<int64_t, kIncidents> incidents = {};
  std::vector<Sample> samples;  // By figure, and not adjusted.
};

struct Contrast {
  // The devices that have a figure, in whichever arm has fewer.
  int64_t Measured(size_t figure = kMedian) const;
  // What this many times the devices would give, if they were like those so far.
  Contrast Scaled(double factor) const;

  Tally arm;
  Tally control;
  std::vector<Effect> effects;  // By figure.
};

// A device's hardware, as numbers that are equal where its names are. Each covers those before it.
struct Hardware {
  uint32_t gpu = 0;
  uint32_t soc = 0;
  uint32_t device_model = 0;
};

// Sorts values into strata: a device model's devices if there are enough of them, and else their
// SoC's, their GPU's or all the rest. It looks at neither arms nor values to do so.
class Stratifier {
 public:
  // Call it in the order of the hardware's numbers. NaN is passed over.
  void Add(const Hardware& hardware, bool is_treated, double value);
  // Call it once.
  std::vector<Stratum> Finish();

 private:
  void Close(int levels);

  Hardware last_;
  std::array<Stratum, 4> open_;  // The device model, and what is left of its SoC, its GPU and all.
  std::vector<Stratum> closed_;
};

// What one device adds to a contrast.
struct Member {
  const Figures* figures;
  uint32_t device;  // In the trial.
  Hardware hardware;
  bool is_treated;
  bool crashed;
};

// `members` are in the order of their hardware, and each has this many figures.
Contrast Compare(const std::vector<Member>& members, size_t figures);

}  // namespace gearbox::report
