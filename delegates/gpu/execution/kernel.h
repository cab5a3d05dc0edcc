#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "configuration/plugin_context.h"
#include "delegates/gpu/device/device.h"
#include "delegates/gpu/execution/dispatcher.h"
#include "delegates/gpu/execution/memory.h"
#include "delegates/gpu/options.h"
#include "delegates/graph/back_end.h"

namespace gearbox::gpu {

// What a plugin shares with its delegates and their kernels.
struct Environment {
  Options options;
  std::shared_ptr<DelegateObserver> observer;  // May be null.
  std::atomic<int> last_error{0};

  // Keeps the code of the driver's call behind a failure, if there was one.
  absl::Status Note(absl::Status status);
};

// Runs one partition. All compiling and tuning is done in Prepare. It is tied to no thread.
class Kernel : public graph::PartitionKernel {
 public:
  Kernel(Environment& environment, Device& device, std::shared_ptr<Queue> queue, AppBuffers& app,
         graph::Partition partition);
  ~Kernel() override;

  absl::Status Prepare() override;
  absl::Status Invoke() override;

 private:
  std::string DescribeShapes() const;
  absl::StatusOr<Plan> MakePlan(const graph::Partition& partition) const;
  absl::Status Build();
  absl::StatusOr<std::vector<Choice>> Choose(const Plan& plan, const Dispatcher& dispatcher);
  absl::Status Record(const std::vector<Dispatch>& dispatches);
  absl::Status WarmUp();
  void ReportCache(const char* cache, bool hit) const;
  absl::Status Run();
  absl::Status Drain(absl::Status status);

  Environment& environment_;
  Device& device_;
  const std::shared_ptr<Queue> queue_;
  AppBuffers& app_;
  const CacheFolder folder_;
  const graph::Partition partition_;

  // These outlive a resize.
  Constants constants_;
  std::map<std::string, std::string> tunings_;

  std::optional<std::string> prepared_shapes_;
  std::optional<Memory> memory_;
  // One for the whole partition, or for a profile one for each step, which has a label.
  std::vector<std::unique_ptr<Commands>> commands_;
  std::vector<std::string> labels_;
  bool may_be_running_ = false;  // The last run did not wait.
};

}  // namespace gearbox::gpu
