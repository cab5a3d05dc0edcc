// Lets a program serve as the child process in which its own candidates are tried.

#pragma once

#include <functional>

#include "runtime/op_resolver.h"

namespace gearbox {

// Call this first in main(), after registering any plugins that do not register themselves.
//
// In an ordinary launch it returns at once, and from then on Gearbox may start this program again
// to validate a candidate. In such a launch it does that work and never returns. `add_ops` is given
// the builtin kernels, and adds the app's custom ops.
void ServeValidationIfAsked(int argc, const char* const* argv,
                            const std::function<void(tflite::MutableOpResolver&)>& add_ops = {});

}  // namespace gearbox
