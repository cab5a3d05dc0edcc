#pragma once

#include <cstdint>
#include <memory>

#include "delegates/graph/graph.h"
#include "delegates/xnnpack/cache/weight_store.h"
#include "delegates/xnnpack/plan/buffers.h"
#include "delegates/xnnpack/plan/stage.h"
#include "delegates/xnnpack/simd/kernels.h"

namespace gearbox::xnnpack::own {

// Whether MakeAttention can take a node with Fusion::kAttention.
bool CanAttend(const simd::Kernels& kernels, const graph::Node& node);

// A stage that computes attention for a few queries at a time, so that their scores never leave the
// cache. Null if memory runs out.
std::unique_ptr<Stage> MakeAttention(const simd::Kernels& kernels, const graph::Node& node,
                                     int threads, WeightStore& store, Buffers& buffers);

}  // namespace gearbox::xnnpack::own
