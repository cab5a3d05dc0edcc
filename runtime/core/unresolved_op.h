#pragma once

#include "runtime/c/common.h"

namespace gearbox::core {

// Stands in for a missing kernel, so that a delegate can still take the node.
const TfLiteRegistration* UnresolvedOp();

bool IsUnresolved(const TfLiteRegistration& registration);

}  // namespace gearbox::core
