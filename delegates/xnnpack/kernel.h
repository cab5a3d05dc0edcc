#pragma once

#include <xnnpack.h>

#include <atomic>
#include <memory>
#include <vector>

#include "configuration/plugin_context.h"
#include "delegates/graph/back_end.h"
#include "delegates/xnnpack/options.h"
#include "delegates/xnnpack/subgraph_builder.h"
#include "delegates/xnnpack/weights_cache.h"

namespace gearbox::xnnpack {

// What a kernel borrows from its delegate.
struct Environment {
  const Options& options;
  pthreadpool_t thread_pool;   // Null for one thread.
  DelegateObserver* observer;  // May be null.
  std::atomic<int>& last_error;
};

// Runs one partition as one XNNPACK runtime.
class Kernel : public graph::PartitionKernel {
 public:
  Kernel(const Environment& environment, graph::Partition partition);

  absl::Status Prepare() override;
  absl::Status Invoke() override;

 private:
  SubgraphBuilder Lower(KeptConstants* kept) const;
  absl::Status Build();
  absl::Status Reshape();
  absl::Status Check(xnn_status status) const;
  void ReportTimes() const;
  TensorView ExternalTensor(uint32_t id) const;

  Environment environment_;
  graph::Partition partition_;
  // Both before the runtime, which reads them.
  KeptConstants constants_;
  WeightsCache weights_;
  std::unique_ptr<xnn_runtime, decltype(&xnn_delete_runtime)> runtime_;
  std::vector<size_t> pinned_;
  std::vector<xnn_external_value> externals_;
  bool is_set_up_ = false;
};

}  // namespace gearbox::xnnpack
