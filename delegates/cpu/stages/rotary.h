#pragma once

#include <memory>

#include "compute/kernels.h"
#include "delegates/cpu/plan/stage.h"
#include "delegates/cpu/stages/operands.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// For a node with Fusion::kRotary.
std::unique_ptr<Stage> MakeRotary(const compute::Kernels& kernels, const graph::Node& node,
                                  int threads, Operands& operands);

}  // namespace gearbox::cpu
