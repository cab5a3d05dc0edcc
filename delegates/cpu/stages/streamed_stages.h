// The two stages that run streamed layers. Layers that read the same tensor share both, as the
// query, key and value of attention do, and the two halves of a gated feed-forward block.

#pragma once

#include <memory>
#include <vector>

#include "delegates/cpu/layers/streamed.h"
#include "delegates/cpu/plan/buffers.h"
#include "delegates/cpu/plan/stage.h"

namespace gearbox::cpu {

std::unique_ptr<Stage> MakeRowPreparation(const PreparedRows& rows, int threads,
                                          const Buffer* input, const Buffer* prepared);

struct StreamedOutput {
  std::unique_ptr<Layer> layer;  // A prepared StreamedLayer.
  const Buffer* buffer;
};

// A task computes the same share of each layer's channels, in order. So an epilogue may read the
// output of an earlier layer that has the same shape.
std::unique_ptr<Stage> MakeStreamedProducts(std::vector<StreamedOutput> outputs, int threads,
                                            const Buffer* prepared);

}  // namespace gearbox::cpu
