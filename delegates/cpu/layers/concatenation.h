#pragma once

#include <memory>

#include "delegates/cpu/plan/buffers.h"
#include "delegates/cpu/plan/stage.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// Whether the node is a concatenation that only moves bytes.
bool CanConcatenate(const graph::Node& node);

std::unique_ptr<Stage> MakeConcatenation(const graph::Node& node, int threads, Buffers& buffers);
// A stage that copies the bytes of the node's first input to its output.
std::unique_ptr<Stage> MakeCopy(const graph::Node& node, Buffers& buffers);

}  // namespace gearbox::cpu
