#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "delegates/cpu/plan/buffers.h"
#include "delegates/cpu/plan/environment.h"
#include "delegates/cpu/plan/schedule.h"
#include "delegates/graph/back_end.h"

namespace gearbox::cpu {

// Turns a partition, at its current shapes, into chains of layers with the provider's segments
// between them. `segments` is null without a provider. The schedule reads the store, the segment
// builder and the buffers, but not the partition.
absl::StatusOr<std::unique_ptr<Schedule>> Plan(const Environment& environment,
                                               const graph::Partition& partition,
                                               graph::WeightStore& store, SegmentBuilder* segments,
                                               Buffers& buffers);

}  // namespace gearbox::cpu
