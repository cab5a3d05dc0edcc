// What the plug-in learns of a model. All of it needs a delegate's Prepare to be under way.

#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/policy/decision_inputs.h"
#include "bindings/litert/host.h"

namespace gearbox::litert {

// The context of the primary subgraph, which tells one interpreter from another.
const TfLiteContext* PrimaryContext(Host& host);
int CountSubgraphs(Host& host);
int SubgraphIndex(Host& host);
absl::StatusOr<std::vector<int>> ReadPlan(Host& host);

// Of all subgraphs. The fingerprint covers ops, wiring, types, quantisation and constants, and so
// is not that of the file, which the host does not show.
ModelFacts DescribeModel(Host& host);

// Runs the host's own kernels' `prepare` along the plan, since back ends choose among nodes that
// are known to be sound, by their true shapes. Returns the nodes that can be offered to one: those
// that no delegate has, and whose shapes are known before a run.
absl::StatusOr<LooseNodes> PrepareGraph(Host& host);

}  // namespace gearbox::litert
