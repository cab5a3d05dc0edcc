#pragma once

#include <memory>

#include "delegates/cpu/plan/stage.h"
#include "delegates/cpu/stages/operands.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// Whether the node is a concatenation that only moves bytes.
bool CanConcatenate(const graph::Node& node);

std::unique_ptr<Stage> MakeConcatenation(const graph::Node& node, int threads, Operands& operands);

}  // namespace gearbox::cpu
