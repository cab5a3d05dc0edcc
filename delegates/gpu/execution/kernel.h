#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "configuration/plugin_context.h"
#include "delegates/gpu/cl/context.h"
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

  // Keeps the code of the OpenCL call behind a failure, if there was one.
  absl::Status Note(absl::Status status);
};

// The queue of one subgraph.
struct Queue {
  std::shared_ptr<cl::Context> context;
  cl::Handle<cl_command_queue> handle;
};

// Runs one partition. All compiling and tuning is done in Prepare. It is tied to no thread.
class Kernel : public graph::PartitionKernel {
 public:
  Kernel(Environment& environment, const Queue& queue, graph::Partition partition);

  absl::Status Prepare() override;
  absl::Status Invoke() override;

 private:
  std::string DescribeShapes() const;
  absl::StatusOr<Plan> MakePlan(const graph::Partition& partition) const;
  absl::Status Build();
  absl::StatusOr<std::vector<Choice>> Choose(const Plan& plan);
  absl::Status WarmUp();
  void ReportCache(const char* cache, bool hit) const;
  absl::Status Run();
  absl::Status Drain(absl::Status status);

  Environment& environment_;
  cl::Context& context_;
  cl_command_queue queue_;
  const cl::CacheFolder folder_;
  const graph::Partition partition_;

  // These outlive a resize.
  Constants constants_;
  std::map<std::string, std::string> tunings_;

  std::optional<std::string> prepared_shapes_;
  std::optional<Memory> memory_;
  std::optional<Dispatcher> dispatcher_;
  std::vector<Dispatch> dispatches_;
  std::vector<std::string> labels_;
};

}  // namespace gearbox::gpu
