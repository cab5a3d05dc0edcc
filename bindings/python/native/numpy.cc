#include "bindings/python/native/numpy.h"

#include <cstdint>

namespace gearbox::python::numpy {
namespace {

// Places in NumPy's table of functions.
enum Slot : uint8_t { kAbiVersion = 0, kArrayType = 2, kNewFromDescr = 94 };
constexpr unsigned kNewestAbi = 2;

PyTypeObject* array_type;
PyObject* (*new_from_descr)(PyTypeObject* type, PyObject* dtype, int rank, const Py_ssize_t* dims,
                            const Py_ssize_t* strides, void* data, int flags, PyObject* parent);

}  // namespace

bool Import() {
  Object module(PyImport_ImportModule("numpy._core._multiarray_umath"));
  if (module == nullptr) {  // NumPy 1.
    PyErr_Clear();
    module.reset(PyImport_ImportModule("numpy.core._multiarray_umath"));
  }
  const Object capsule(module ? PyObject_GetAttrString(module.get(), "_ARRAY_API") : nullptr);
  void** table =
      capsule ? static_cast<void**>(PyCapsule_GetPointer(capsule.get(), nullptr)) : nullptr;
  if (table == nullptr) return false;
  if (reinterpret_cast<unsigned (*)()>(table[kAbiVersion])() >> 24 > kNewestAbi) {
    PyErr_SetString(PyExc_ImportError, "this NumPy's binary interface is newer than Gearbox knows");
    return false;
  }
  array_type = static_cast<PyTypeObject*>(table[kArrayType]);
  new_from_descr = reinterpret_cast<decltype(new_from_descr)>(table[kNewFromDescr]);
  return true;
}

const Array* AsArray(PyObject* object) {
  return PyObject_TypeCheck(object, array_type) ? reinterpret_cast<const Array*>(object) : nullptr;
}

Object NewArray(PyObject* dtype, int rank, const Py_ssize_t* dims) {
  Py_INCREF(dtype);  // The array takes this reference.
  return Object(new_from_descr(array_type, dtype, rank, dims, nullptr, nullptr, 0, nullptr));
}

}  // namespace gearbox::python::numpy
