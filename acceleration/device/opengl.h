// The facts that LiteRT's database is keyed on, from OpenGL ES through an EGL loaded at run time.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "configuration/driver.h"

namespace gearbox {

bool IsOpenGlVariable(absl::string_view variable);

// As Driver::stamp.
std::string OpenGlStamp();

// As Driver::probe. It asks only once in a process. A thread has one current context, so call it
// on one that is not the app's.
absl::StatusOr<DeviceFacts> ProbeOpenGl();

}  // namespace gearbox
