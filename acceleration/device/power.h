// The device's temperature and power supply, which change while an app runs.

#pragma once

#include <chrono>
#include <optional>

#include "acceleration/device/system.h"

namespace gearbox {

// The present values of the variables for which IsPowerVariable holds, as far as the system gives
// them.
DeviceFacts PowerFacts(const System& system);

// Keeps those facts from flapping. A lighter back end cools the device, which would bring the
// heavier one back at once, and each change costs a set-up. So a change for the worse counts at
// once, and one for the better only when it is lasting or large.
class PowerHysteresis {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::seconds kCoolingTime{30};
  static constexpr int kLeastBatteryRise = 5;

  // Takes a reading, and gives the facts to decide by.
  DeviceFacts Filter(DeviceFacts reading, Clock::time_point now);

 private:
  std::optional<int> FilterThermal(std::optional<int> status, Clock::time_point now);

  std::optional<int> thermal_;
  Clock::time_point held_at_;  // When a reading was last as high as `thermal_`.
  int highest_since_ = -1;     // Of the readings after that. -1 stands for none, or for unknown.
  std::optional<int> battery_;
};

}  // namespace gearbox
