// A chain of layers runs a band of rows at a time. What passes between its layers stays in small
// rings of rows in the cache, and never takes a place in the arena.

#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "delegates/cpu/layers/image_ranges.h"
#include "delegates/cpu/layers/layer.h"
#include "delegates/cpu/plan/buffers.h"
#include "delegates/cpu/plan/stage.h"

namespace gearbox::cpu {

// Each layer is the only reader of the one before.
using Layers = std::vector<std::unique_ptr<Layer>>;

inline constexpr int kLongestChain = 6;

// How a chain's work is divided into tasks.
struct Division {
  int tasks = 1;
  bool by_channels = false;  // Otherwise by bands of rows. Only for a single layer.
};

// How the image between two layers of a chain is stored.
compute::Format LinkFormat(const Layer& from, const Layer& to);

// Null if memory runs out. The layers' epilogues must be prepared. `ranges` is null unless the
// first layer quantises images, and must outlive the chain's runs.
std::unique_ptr<Stage> MakeChain(Layers layers, Division division, const Buffer* input,
                                 const Buffer* output, const ImageRanges* ranges,
                                 graph::WeightStore& store);

}  // namespace gearbox::cpu
