#pragma once

#include <xnnpack.h>

#include <atomic>
#include <memory>

#include "delegates/cpu/plan/provider.h"
#include "delegates/xnnpack/options.h"

namespace gearbox::xnnpack {

// What the XNNPACK runtimes of one subgraph share.
struct RuntimeContext {
  const Options& options;
  std::atomic<int>& last_error;
  // Made for the first runtime.
  std::unique_ptr<xnn_workspace, decltype(&xnn_release_workspace)> workspace{nullptr,
                                                                             xnn_release_workspace};
};

// A pool that XNNPACK can use too.
std::unique_ptr<cpu::Workers> NewPthreadpool(int threads);

// Its stages each hand their nodes to one XNNPACK runtime. It takes only workers from
// NewPthreadpool.
std::unique_ptr<cpu::SegmentBuilder> NewSegmentBuilder(RuntimeContext& context,
                                                       graph::WeightStore& store);

}  // namespace gearbox::xnnpack
