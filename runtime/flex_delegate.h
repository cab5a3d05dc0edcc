// Where the Flex delegate, which runs TensorFlow's ops, comes from. docs/plugins.md has the order.

#pragma once

#include "runtime/c/delegate_ptr.h"

namespace tflite {

// Gearbox's definition is weak. Link a strong one to supply the Flex delegate; if it gives null,
// the search goes on. It is called for each interpreter whose model has Flex ops. Windows has no
// weak symbols, and never calls it.
TfLiteDelegatePtr AcquireFlexDelegate();

}  // namespace tflite
