#pragma once

#include <memory>

#include "compute/kernels.h"
#include "delegates/cpu/plan/stage.h"
#include "delegates/cpu/stages/operands.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// For a MEAN, SUM, REDUCE_MAX or REDUCE_MIN over neighbouring axes, and for an average over a whole
// image, of floats or 8-bit numbers.
bool CanReduce(const graph::Node& node);
std::unique_ptr<Stage> MakeReduction(const compute::Kernels& kernels, const graph::Node& node,
                                     int threads, Operands& operands);

}  // namespace gearbox::cpu
