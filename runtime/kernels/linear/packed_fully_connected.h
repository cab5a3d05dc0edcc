#pragma once

#include "runtime/c/common.h"

namespace gearbox::kernels {

// FULLY_CONNECTED without the kernel of real_product.h, for programs whose models do not need that.
// It refuses the nodes that do.
TfLiteRegistration PackedFullyConnected();

}  // namespace gearbox::kernels
