// Nodes that run with the interpreter's own kernel, inside a partition.
//
// A transformer works out its masks, positions and embeddings with small ops on integers and
// booleans. They need no faster kernel, but each that stayed outside would split the partition, and
// hide the patterns around it from the rewrites.

#pragma once

#include <memory>

#include "delegates/cpu/plan/stage.h"
#include "delegates/cpu/stages/operands.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// Whether it is an op of that kind. Without a provider, so are the float ops that attention, norms
// and rotary embeddings are written in.
bool IsAuxiliary(const graph::Node& node, bool has_provider);

bool CanCallHostKernel(const graph::Node& node);
std::unique_ptr<Stage> MakeHostKernelCall(const graph::Node& node, Operands& operands);

}  // namespace gearbox::cpu
