#pragma once

#include <memory>

#include "compute/kernels.h"
#include "delegates/cpu/plan/stage.h"
#include "delegates/cpu/stages/mask_ranges.h"
#include "delegates/cpu/stages/operands.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// Whether MakeAttention can take a node with Fusion::kAttention.
bool CanAttend(const graph::Node& node);
// Whether it may be given AttentionOptions::multiplies_in_bfloat16.
bool CanAttendInBFloat16(const compute::Kernels& kernels, const graph::AttentionOptions& sizes);

// `ranges` is an earlier stage of the same plan, or null if the node has no mask.
std::unique_ptr<Stage> MakeAttention(const compute::Kernels& kernels, const graph::Node& node,
                                     const MaskRanges* ranges, int threads, Operands& operands);

}  // namespace gearbox::cpu
