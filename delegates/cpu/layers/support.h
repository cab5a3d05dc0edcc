// Which nodes the engine can run by itself.

#pragma once

#include "absl/status/status.h"
#include "delegates/cpu/layers/kernel_selector.h"
#include "delegates/graph/graph.h"

namespace gearbox::cpu {

// Succeeds if a plan without a provider can hold the node. Otherwise the message says why not.
absl::Status CheckNode(const graph::Node& node, const KernelSelector& selector);

}  // namespace gearbox::cpu
