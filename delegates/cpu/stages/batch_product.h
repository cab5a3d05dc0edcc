#pragma once

#include <memory>

#include "compute/kernels.h"
#include "delegates/cpu/plan/stage.h"
#include "delegates/cpu/stages/operands.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// For a BATCH_MATMUL of floats or of int8. Its right side is packed in each run, constant or not.
bool CanMultiplyBatches(const graph::Node& node);
std::unique_ptr<Stage> MakeBatchProduct(const compute::Kernels& kernels, const graph::Node& node,
                                        int threads, Operands& operands);

}  // namespace gearbox::cpu
