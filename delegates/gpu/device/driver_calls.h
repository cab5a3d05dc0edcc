// What surrounds a call into any driver.

#pragma once

#include "absl/status/status.h"

namespace gearbox::gpu {

// Call it before any use of a driver. kUnavailable in a child that was forked after the first call:
// the driver's threads are missing there, and its locks may be held for ever.
absl::Status EnterDriver();

// The status of a call that returned the error `code`, which is noted for TakeLastError. `name` is
// the code's, or empty.
absl::Status CallFailed(const char* call, int code, const char* name, bool lacks_memory);

// The code of this thread's last failed call, or 0, which it then becomes.
int TakeLastError();
// Makes a code that another thread took this thread's.
void NoteLastError(int code);

}  // namespace gearbox::gpu
