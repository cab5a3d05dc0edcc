// gearbox._native: the part of the binding that is too hot, or too close to the model's format, for
// ctypes. gearbox/_native.pyi describes its functions.

#include "bindings/python/native/python.h"

// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier): Python's name.
PyMODINIT_FUNC PyInit__native() {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "gearbox._native", nullptr, -1};
  gearbox::python::Object module(PyModule_Create(&definition));
  const bool ok = module != nullptr && gearbox::python::AddLockType(module.get()) &&
                  gearbox::python::AddEntryType(module.get()) &&
                  gearbox::python::AddModelFunctions(module.get());
  return ok ? module.release() : nullptr;
}
