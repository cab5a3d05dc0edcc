// A seeded fleet with a known truth, as the report's statistics take it.

#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "base/math_constants.h"
#include "tools/report/trial.h"

namespace gearbox::report {

// SplitMix64, so that every standard library gives the same fleets.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  double Uniform() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return (static_cast<double>((bits ^ bits >> 31) >> 11) + 0.5) * 0x1p-53;
  }
  double Normal() {
    const double radius = std::sqrt(-2 * std::log(Uniform()));
    return radius * std::cos(2 * gearbox::kPi * Uniform());
  }
  bool Chance(double probability) { return Uniform() < probability; }

 private:
  uint64_t state_;
};

struct Truth {
  int arrivals;        // Devices a day.
  double share;        // Of them, outside the control.
  double ratio = 1;    // Of latency.
  double spread = 0;   // Of the logarithm of that ratio, between devices.
  double planted = 1;  // A further factor on Mali-G72 and G76.
  // Whether it has three arms, two models, three metrics, 80 device models, four versions of the
  // system, and an app that devices update.
  bool is_rich = false;
  double second_model = 1;  // A further factor, in the second arm of a rich fleet.
  double saving_power = 0;  // The share of devices that take three times as long for that reason.
};

// Devices keep arriving, and those that have arrived keep launching, so their figures move too. The
// ten kinds of hardware are equally common, and take from 8 to 110 ms.
class SimulatedFleet {
 public:
  SimulatedFleet(const Truth& truth, uint64_t seed);

  const Trial& NextDay();

 private:
  struct Habit {
    double latency;  // Its logarithm.
    double activity;
    int system = 0;
    int version = 0;
    std::vector<int> launches;  // For each of the device's figures, and then for its software's.
  };

  void Arrive();
  void Launch(Habit& habit, DeviceSummary& device);
  Figures Today(const Habit& habit, int arm, int model);

  Truth truth_;
  Random random_;
  Trial trial_;
  std::vector<std::string> device_models_;
  std::vector<Habit> habits_;
};

}  // namespace gearbox::report
