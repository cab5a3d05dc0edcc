#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "delegates/cpu/plan/buffers.h"
#include "delegates/cpu/plan/environment.h"
#include "delegates/cpu/plan/schedule.h"
#include "delegates/graph/back_end.h"

namespace gearbox::cpu {

// Runs one partition. After a resize it plans afresh, around the weights that it has packed.
class Kernel : public graph::PartitionKernel {
 public:
  Kernel(Environment& environment, graph::Partition partition);
  ~Kernel() override;

  absl::Status Prepare() override;
  absl::Status Invoke() override;
  // Drops the plan, with all that its stages hold. The next run plans again.
  void TrimMemory();

 private:
  std::vector<int64_t> Signature() const;
  absl::Status Run();

  Environment& environment_;
  graph::Partition partition_;
  // These three come before the schedule, which reads them.
  graph::WeightStore store_;
  std::unique_ptr<SegmentBuilder> segments_;  // Null without a provider.
  std::optional<Buffers> buffers_;
  std::unique_ptr<Schedule> schedule_;  // Null unless prepared.
  std::vector<int64_t> planned_for_;
  uint64_t arena_bytes_ = 0;
  uint64_t workspace_bytes_ = 0;  // The arena, and then the scratch.
  bool is_bound_ = false;
  bool is_trimmed_ = false;
};

}  // namespace gearbox::cpu
