#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "delegates/graph/back_end.h"
#include "delegates/xnnpack/plan/assets.h"
#include "delegates/xnnpack/plan/buffers.h"
#include "delegates/xnnpack/plan/environment.h"
#include "delegates/xnnpack/plan/schedule.h"

namespace gearbox::xnnpack {

// Runs one partition. After a resize it plans afresh, around the weights that it has packed.
class Kernel : public graph::PartitionKernel {
 public:
  Kernel(const Environment& environment, graph::Partition partition);

  absl::Status Prepare() override;
  absl::Status Invoke() override;

 private:
  std::vector<int64_t> Signature() const;
  absl::Status Run();

  Environment environment_;
  graph::Partition partition_;
  // These two come before the schedule, which reads them.
  Assets assets_;
  std::optional<Buffers> buffers_;
  std::unique_ptr<Schedule> schedule_;  // Null unless prepared.
  std::vector<int64_t> planned_for_;
  size_t arena_bytes_ = 0;
  bool is_bound_ = false;
};

}  // namespace gearbox::xnnpack
