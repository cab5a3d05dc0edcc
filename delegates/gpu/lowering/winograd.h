// 3x3 convolutions as 16 matrix products, between the two transforms of winograd.cl.

#pragma once

#include "delegates/gpu/lowering/layer.h"
#include "delegates/gpu/lowering/windows.h"

namespace gearbox::gpu {

// For a convolution without groups, whose output has `shape`.
bool SuitsWinograd(const Builder& builder, graph::Value filter, const Window& window,
                   const Shape& shape);
// The layer has its input, and no weights yet.
void ConvolveByWinograd(Builder& builder, Layer& layer, const Window& window, const Shape& shape);

}  // namespace gearbox::gpu
