#pragma once

#include <cstdint>

namespace gearbox {

// SplitMix64: the same numbers for a seed on every machine.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }

  // In [low, high).
  double Between(double low, double high) {
    return low + (high - low) * static_cast<double>(Next() >> 40) * 0x1p-24;
  }

 private:
  uint64_t state_;
};

}  // namespace gearbox
