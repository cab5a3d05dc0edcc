// An app's own measure of an experiment's arms, such as dropped frames, energy or conversion:
//
//   const gearbox::Metric kDroppedFrames = {"dropped_frames", gearbox::Better::kLower};
//   runner->LogMetric(kDroppedFrames, 3).IgnoreError();

#pragma once

#include <cstdint>
#include <string_view>

namespace gearbox {

enum class Better : uint8_t { kLower, kHigher };

// How a device's values become the one figure that a report takes from it.
enum class PerDevice : uint8_t {
  kMean,   // A device that logged no value is left out.
  kTotal,  // A device that logged no value has 0. For what is logged only when it happens.
};

// Fields may be added.
struct Metric {
  // 1 to 40 ASCII letters, digits, '_', '-' and '.'. The names "latency" and "disagreement" are
  // Gearbox's own. Give a metric a new name when anything else about it changes.
  std::string_view name;
  Better better;
  PerDevice per_device = PerDevice::kMean;
};

}  // namespace gearbox
