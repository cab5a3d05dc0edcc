#pragma once

#include <cstdint>
#include <memory>

#include "compute/kernels.h"
#include "delegates/cpu/plan/buffers.h"
#include "delegates/cpu/plan/stage.h"
#include "delegates/graph/cache/weight_store.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// Whether MakeAttention can take a node with Fusion::kAttention.
bool CanAttend(const compute::Kernels& kernels, const graph::Node& node);

// A stage that computes attention for a few queries at a time, so that their scores never leave the
// cache. Null if memory runs out.
std::unique_ptr<Stage> MakeAttention(const compute::Kernels& kernels, const graph::Node& node,
                                     int threads, graph::WeightStore& store, Buffers& buffers);

}  // namespace gearbox::cpu
