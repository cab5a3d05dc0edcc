#pragma once

#include <memory>

#include "delegates/cpu/plan/stage.h"
#include "delegates/cpu/stages/operands.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// For an EMBEDDING_LOOKUP, or a GATHER of rows, whose table is behind a DEQUANTIZE. Only the rows
// that are asked for become floats. The whole table would take up to eight times its size.
bool LooksUpQuantizedRows(const graph::Node& node);
std::unique_ptr<Stage> MakeLookup(const graph::Node& node, Operands& operands);

}  // namespace gearbox::cpu
