#pragma once

#include <xnnpack.h>

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "delegates/xnnpack/cache/weight_store.h"
#include "delegates/xnnpack/subgraph_builder.h"

namespace gearbox::xnnpack {

// What a partition keeps from one plan to the next. Each member may read those before it.
struct Assets {
  // By all that XNNPACK fixes when it creates a runtime.
  using Runtimes = std::map<std::vector<uint64_t>, std::shared_ptr<xnn_runtime>>;

  std::unique_ptr<WeightStore> store;
  KeptConstants constants;
  Runtimes runtimes;
  // While planning: those of the last plan, which only need reshaping if they come out the same.
  Runtimes spare_runtimes;
};

}  // namespace gearbox::xnnpack
