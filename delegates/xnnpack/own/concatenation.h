#pragma once

#include <memory>

#include "delegates/graph/graph.h"
#include "delegates/xnnpack/plan/buffers.h"
#include "delegates/xnnpack/plan/stage.h"

namespace gearbox::xnnpack::own {

// Whether a node that XNNPACK has accepted is a concatenation that only moves bytes.
bool CanConcatenate(const graph::Node& node);

// A stage that writes the output in order. XNNPACK makes a pass for each input, with a call for
// each pixel, and its threads then share cache lines.
std::unique_ptr<Stage> MakeConcatenation(const graph::Node& node, int threads, Buffers& buffers);

}  // namespace gearbox::xnnpack::own
