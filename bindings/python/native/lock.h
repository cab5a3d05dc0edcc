// gearbox._native.Lock: a recursive lock like threading.RLock, which native code can take too. A
// `with` statement around each call would cost as much as a small model's run.

#pragma once

#include "bindings/python/native/python.h"

namespace gearbox::python {

// Holds a Lock for as long as it lasts. The GIL is released only to wait for another thread.
class Locked {
 public:
  explicit Locked(PyObject* lock);
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked();

  // False if a signal's handler raised an exception during the wait.
  explicit operator bool() const { return lock_ != nullptr; }

 private:
  PyObject* lock_;
};

// Set by AddLockType.
PyTypeObject* LockType();

}  // namespace gearbox::python
