// The little of NumPy's C ABI that runs need, which is the same in NumPy 1 and 2. So building needs
// no NumPy. The buffer protocol and numpy.empty would cost more than a small model's run.

#pragma once

#include "bindings/python/native/python.h"

namespace gearbox::python::numpy {

// How every ndarray begins.
struct Array {
  bool is_contiguous() const { return (flags & 1) != 0; }  // In C's order.

  PyObject head;
  char* data;
  int rank;
  const Py_ssize_t* dims;
  const Py_ssize_t* strides;
  PyObject* base;
  PyObject* dtype;
  int flags;
};

// Before the others. False, with an exception set, if NumPy is missing or has another ABI.
bool Import();
// Null for any other object.
const Array* AsArray(PyObject* object);
// Its values are unspecified.
Object NewArray(PyObject* dtype, int rank, const Py_ssize_t* dims);

}  // namespace gearbox::python::numpy
