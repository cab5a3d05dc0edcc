#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "delegates/graph/back_end.h"
#include "delegates/xnnpack/plan/assets.h"
#include "delegates/xnnpack/plan/buffers.h"
#include "delegates/xnnpack/plan/environment.h"
#include "delegates/xnnpack/plan/schedule.h"

namespace gearbox::xnnpack {

// Whether a plan can hold the node. Lowers it in a dry run, whose checks our layers rely on too.
absl::Status CheckNode(const Options& options, const graph::Node& node);

// Turns a partition, at its current shapes, into chains of our layers with XNNPACK runtimes between
// them. The schedule reads the assets and the buffers, but not the partition.
absl::StatusOr<std::unique_ptr<Schedule>> Plan(const Environment& environment,
                                               const graph::Partition& partition, Assets& assets,
                                               Buffers& buffers);

}  // namespace gearbox::xnnpack
