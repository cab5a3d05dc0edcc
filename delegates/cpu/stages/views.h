#pragma once

#include <optional>

#include "delegates/graph/graph.h"
#include "delegates/graph/strided_view.h"

namespace gearbox::cpu {

// Whether it only gives its input another shape.
bool OnlyReshapes(const graph::Node& node);

// For an op that only moves elements of whole bytes: where those of one of its outputs lie in its
// main operand. Nothing for another op, or if strides cannot describe it.
std::optional<graph::StridedView> ViewOf(const graph::Node& node, int position = 0);

}  // namespace gearbox::cpu
