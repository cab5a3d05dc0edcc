// What the runtime and the tools can learn about a kernel beyond its TfLiteRegistration.

#pragma once

#include "absl/status/status.h"
#include "runtime/c/common.h"
#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {

// Null for a kernel that was not defined with GEARBOX_KERNEL.
const Signature* SignatureOf(const TfLiteRegistration& registration);

// Checks all that does not depend on shapes: "unimplemented" means that the node is valid but has
// no kernel for its types or options. Succeeds for a kernel not defined with GEARBOX_KERNEL.
absl::Status CheckSupport(const TfLiteRegistration& registration, TfLiteContext* context,
                          TfLiteNode* node);

}  // namespace gearbox::kernels
