// Times alternatives by turns, so that a drift of the machine's speed affects them alike.

#pragma once

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <vector>

#include "base/statistics.h"

namespace gearbox {

// Gives the microseconds that count, since what follows them is not always cheap.
using Trial = std::function<double()>;

inline void Require(bool holds) {
  if (!holds) std::abort();
}

inline std::vector<double> InterleavedMedians(const std::vector<Trial>& trials, int rounds) {
  std::vector<std::vector<double>> times(trials.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t turn = 0; turn < trials.size(); ++turn) {
      const size_t which = (turn + round) % trials.size();
      times[which].push_back(trials[which]());
    }
  }
  std::vector<double> medians(times.size());
  std::transform(times.begin(), times.end(), medians.begin(), Median);
  return medians;
}

}  // namespace gearbox
