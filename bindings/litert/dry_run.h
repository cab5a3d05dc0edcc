// Applying a delegate without the host knowing. LiteRT cannot take back one delegate's nodes, so a
// back end is given its nodes only after it has chosen them and prepared all its kernels.

#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "bindings/litert/back_end.h"

namespace gearbox::litert {

// During the plug-in's Prepare. Returns a prepared kernel for each partition that the back end
// wants of `offered`.
absl::StatusOr<BackEndKernels> DryRun(Host& host, const std::shared_ptr<BackEnd>& back_end,
                                      const LooseNodes& offered);

// At any time. Returns a prepared kernel, or null if the back end does not want the whole region.
absl::StatusOr<std::unique_ptr<BackEndKernel>> DryRun(Host& host,
                                                      const std::shared_ptr<BackEnd>& back_end,
                                                      const Region& region);

// Whether this thread is inside one of them.
bool IsInDryRun();

}  // namespace gearbox::litert
