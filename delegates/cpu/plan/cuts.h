// Decides which layers form a chain, and how its work is divided, by a rough model of their cost.

#pragma once

#include <vector>

#include "delegates/cpu/plan/chain.h"

namespace gearbox::cpu {

struct Cut {
  int end;  // The chain runs from the end of the one before up to this layer.
  Division division;
};

// Cuts a path of layers into the cheapest sequence of chains. Takes linear time.
std::vector<Cut> CutIntoChains(const Layers& path, int threads);

// Of one layer with its epilogue, on one thread.
int64_t CyclesOf(const Layer& layer);

}  // namespace gearbox::cpu
