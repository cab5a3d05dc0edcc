// What the files of the extension module share. They use only Python's stable ABI and what all
// releases of NumPy have in common, so that one wheel serves them all.

#pragma once

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000  // NOLINT(readability-identifier-naming)
#include <Python.h>
#include <structmember.h>

#include <memory>

namespace gearbox::python {

struct DecRef {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
// Null means that an exception is set.
using Object = std::unique_ptr<PyObject, DecRef>;

// A method that takes its arguments by position, and is called with the right number of them.
inline PyMethodDef Method(const char* name,
                          PyObject* (*function)(PyObject*, PyObject* const*, Py_ssize_t)) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)),
          METH_FASTCALL, nullptr};
}

// Each adds one file's part to the module. False if an exception is set.
bool AddLockType(PyObject* module);
bool AddEntryType(PyObject* module);
bool AddModelFunctions(PyObject* module);

}  // namespace gearbox::python
