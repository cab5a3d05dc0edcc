// How another library runs the nodes that the engine has no kernel for, inside the same partition.

#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "delegates/cpu/layers/kernel_selector.h"
#include "delegates/cpu/plan/buffers.h"
#include "delegates/cpu/plan/stage.h"
#include "delegates/cpu/plan/workers.h"
#include "delegates/graph/back_end.h"
#include "delegates/graph/cache/weight_store.h"

namespace gearbox::cpu {

// Makes stages for one partition, and outlives them. A segment is a run of consecutive nodes.
class SegmentBuilder {
 public:
  virtual ~SegmentBuilder() = default;

  // These two enclose each plan. No stage of an earlier plan exists by then.
  virtual void BeginPlan() = 0;
  virtual void EndPlan() = 0;
  // `nodes` is needed only during the call. `workers` is null if one thread should do the work.
  virtual absl::StatusOr<std::unique_ptr<Stage>> Build(const graph::Partition& nodes,
                                                       Workers* workers, Buffers& buffers) = 0;
};

// Serves the partitions of one subgraph, which never run at the same time.
class Provider {
 public:
  virtual ~Provider() = default;

  // Whether the provider and the engine can run the node between them. It is asked in place of
  // CheckNode, so it must check all that layers assume of their operands.
  virtual absl::Status Check(const graph::Node& node, const KernelSelector& selector) const = 0;
  virtual std::unique_ptr<SegmentBuilder> NewSegmentBuilder(graph::WeightStore& store) = 0;
  // Frees what its stages share. None of them exists.
  virtual void TrimMemory() {}
};

}  // namespace gearbox::cpu
