// Turns nodes that the host has checked into instructions. Each call fails through the writer.

#pragma once

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "delegates/cpu/stages/row_programs/program.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu::rows {

// Whether something outside the program reads a tensor, by its index.
using IsNeeded = absl::FunctionRef<bool(int tensor)>;

void LowerRecurrentOp(const graph::Node& node, Writer& writer);

void LowerLoop(const graph::Node& node, IsNeeded is_needed, Writer& writer);

// Returns how many of the nodes it could take. The program is sound only if that is all of them.
size_t LowerNodes(absl::Span<const graph::Node* const> nodes, IsNeeded is_needed, Writer& writer);

}  // namespace gearbox::cpu::rows
