// The meeting point of the builtin resolver and the default delegate, which do not know each other.

#pragma once

#include "runtime/c/common.h"
#include "runtime/c/delegate_ptr.h"

namespace gearbox {

using DefaultDelegateFactory = tflite::TfLiteDelegatePtr (*)(TfLiteContext* context);

// Both are safe on any thread and during static initialisation. The factory is null until set.
void SetDefaultDelegateFactory(DefaultDelegateFactory factory);
DefaultDelegateFactory GetDefaultDelegateFactory();

}  // namespace gearbox
