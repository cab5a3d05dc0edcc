#pragma once

#include "acceleration/service_options.h"
#include "configuration/settings.h"
#include "runtime/c/common.h"

namespace gearbox::litert {

// A classic delegate that gives a graph to the back ends that `settings` choose. It may serve any
// number of interpreters, on any threads, and decides afresh for each.
TfLiteDelegate* NewDelegate(Settings settings, ServiceOptions options);
// Accepts null.
void DeleteDelegate(TfLiteDelegate* delegate);

}  // namespace gearbox::litert
