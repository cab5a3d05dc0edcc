#pragma once

#include "delegates/cpu/plan/environment.h"
#include "delegates/graph/back_end.h"

namespace gearbox::cpu {

// The partition after the graph rewrites, or as it is if the plan could not run their result.
graph::Partition Rewritten(const graph::Partition& partition, const Environment& environment,
                           graph::WeightStore& store);

}  // namespace gearbox::cpu
