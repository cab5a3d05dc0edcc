#pragma once

#include <pthreadpool.h>

#include <memory>

#include "absl/status/statusor.h"
#include "delegates/graph/back_end.h"
#include "delegates/xnnpack/plan/assets.h"
#include "delegates/xnnpack/plan/buffers.h"
#include "delegates/xnnpack/plan/environment.h"
#include "delegates/xnnpack/plan/stage.h"

namespace gearbox::xnnpack {

// A stage that hands some consecutive nodes to one XNNPACK runtime. `nodes` is needed only during
// the call; the assets, for as long as the stage.
absl::StatusOr<std::unique_ptr<Stage>> MakeSegment(const Environment& environment,
                                                   const graph::Partition& nodes,
                                                   pthreadpool_t pool, Assets& assets,
                                                   Buffers& buffers);

}  // namespace gearbox::xnnpack
