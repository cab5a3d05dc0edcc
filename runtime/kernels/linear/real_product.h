// Matrix products whose quantisation the packed integer kernels cannot express: blocks of any shape
// or with zero points, scales along several axes, weights on the left, and the arithmetic that
// `quant_spec` names.

#pragma once

#include <cstdint>
#include <memory>

#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {

enum class ProductOp : uint8_t { kFullyConnected, kBatchMatMul };

bool NeedsRealProduct(const Op& op, ProductOp kind);
std::unique_ptr<Kernel> MakeRealProduct(ProductOp kind);

}  // namespace gearbox::kernels
