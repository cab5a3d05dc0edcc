#pragma once

#include <string>

#include "runtime/c/common.h"

namespace gearbox {

// "CONV_2D" for a builtin operator; for a custom operator or a delegate's kernel, its own name.
std::string OpName(const TfLiteRegistration& registration);

}  // namespace gearbox
