// Stages that move elements of any whole number of bytes.

#pragma once

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "delegates/cpu/plan/stage.h"
#include "delegates/cpu/stages/operands.h"
#include "delegates/cpu/stages/views.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// Whether each output of the node is a view of its input. See views.h.
bool CanCopy(const graph::Node& node);
// For such a node: how many bytes MakeCopy would move at a time. It is 0 for another.
int64_t CopiedRunBytes(const graph::Node& node);
// For one output. `kernels` may be null.
std::unique_ptr<Stage> MakeCopy(const compute::Kernels* kernels, const graph::Node& node,
                                int position, int threads, Operands& operands);

// A DYNAMIC_UPDATE_SLICE is two stages. The first copies the whole operand, unless the app has
// given that and the result the same memory. The second writes the update.
absl::Status CheckSliceUpdate(const graph::Node& node);
std::unique_ptr<Stage> MakeOperandCopy(const graph::Node& node, int threads, Operands& operands);
std::unique_ptr<Stage> MakeSliceUpdate(const graph::Node& node, Operands& operands);

}  // namespace gearbox::cpu
