// gearbox._native.Entry: runs, and the moving of NumPy arrays in and out of tensors.
//
// Its methods hold the runner's lock, and convert nothing. They take an array only if it is exactly
// what the tensor holds, and otherwise say so, whereupon the Python side converts it or explains
// the mismatch.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "bindings/c/gearbox.h"
#include "bindings/python/native/lock.h"
#include "bindings/python/native/numpy.h"
#include "bindings/python/native/python.h"

namespace gearbox::python {
namespace {

// Below this, a copy is quicker than lending the array to the runner.
constexpr size_t kLeastLentBytes = 4096;
constexpr uintptr_t kSmallestPage = 4096;

// Raises the error, if there is one.
bool Check(GearboxError* error) {
  if (error == nullptr) return true;
  const Object library(PyImport_ImportModule("gearbox._library"));
  if (library != nullptr) {
    const Object none(PyObject_CallMethod(library.get(), "check", "N", PyLong_FromVoidPtr(error)));
  }
  return false;
}

struct Entry {
  PyObject head;
  PyObject* lock;
  // Null once it is closed.
  GearboxRunner* runner;
  // None, or the inputs' and the outputs' tuples of (port, dtype).
  PyObject* ports;
};

Entry& AsEntry(PyObject* object) { return *reinterpret_cast<Entry*>(object); }

// Inputs count from 0 upwards, and outputs from -1 downwards.
GearboxTensor* TensorAt(GearboxRunner* runner, PyObject* port) {
  const Py_ssize_t position = PyLong_AsSsize_t(port);
  return position >= 0 ? GearboxRunnerInput(runner, position)
                       : GearboxRunnerOutput(runner, ~position);
}

Object ShapeOf(const GearboxTensor* tensor) {
  const size_t rank = GearboxTensorRank(tensor);
  Object shape(PyTuple_New(static_cast<Py_ssize_t>(rank)));
  for (size_t axis = 0; shape != nullptr && axis < rank; ++axis) {
    PyObject* dim = PyLong_FromLong(GearboxTensorDim(tensor, axis));
    if (dim == nullptr) return nullptr;
    PyTuple_SetItem(shape.get(), static_cast<Py_ssize_t>(axis), dim);
  }
  return shape;
}

// An array's memory. The caller holds the array for as long as this lasts.
class ArrayMemory {
 public:
  ArrayMemory() = default;
  ArrayMemory(ArrayMemory&& other) noexcept
      : data_(other.data_),
        bytes_(other.bytes_),
        borrower_(std::exchange(other.borrower_, nullptr)) {}
  ~ArrayMemory() {
    if (borrower_ != nullptr) GearboxErrorDelete(GearboxTensorBindBuffer(borrower_, nullptr, 0));
  }

  // False unless the array has the tensor's type, shape and layout.
  bool Take(PyObject* object, PyObject* dtype, const GearboxTensor* tensor) {
    const numpy::Array* const array = numpy::AsArray(object);
    bool fits = array != nullptr && array->dtype == dtype && array->is_contiguous() &&
                static_cast<size_t>(array->rank) == GearboxTensorRank(tensor);
    for (int axis = 0; fits && axis < array->rank; ++axis) {
      fits = array->dims[axis] == GearboxTensorDim(tensor, axis);
    }
    if (fits) Refer(object, tensor);
    return fits;
  }

  // Makes a new array of the tensor's present shape, and takes that.
  Object Make(PyObject* dtype, const GearboxTensor* tensor) {
    absl::InlinedVector<Py_ssize_t, 8> dims(GearboxTensorRank(tensor));
    for (size_t axis = 0; axis < dims.size(); ++axis) dims[axis] = GearboxTensorDim(tensor, axis);
    Object array = numpy::NewArray(dtype, static_cast<int>(dims.size()), dims.data());
    if (array != nullptr) Refer(array.get(), tensor);
    return array;
  }

  // Makes this the tensor's memory for as long as this lasts, if that is worth it and possible.
  bool LendTo(GearboxTensor* tensor) {
    if (bytes_ < kLeastLentBytes) return false;
    // Kernels read a little past the end, which is harmless within the last page.
    const uintptr_t last = reinterpret_cast<uintptr_t>(data_) + bytes_ - 1;
    const size_t spare = kSmallestPage - 1 - last % kSmallestPage;
    const size_t padding = spare >= kGearboxBufferPadding ? kGearboxBufferPadding : 0;
    GearboxError* refusal = GearboxTensorBindBuffer(tensor, data_, bytes_ + padding);
    if (refusal == nullptr) borrower_ = tensor;
    GearboxErrorDelete(refusal);
    return borrower_ != nullptr;
  }

  bool is_lent() const { return borrower_ != nullptr; }
  bool CopyTo(GearboxTensor* input) const {
    return Check(GearboxTensorWrite(input, data_, bytes_));
  }
  bool CopyFrom(const GearboxTensor* tensor) const {
    return Check(GearboxTensorRead(tensor, data_, bytes_));
  }

 private:
  // `array` has the tensor's type and shape.
  void Refer(PyObject* array, const GearboxTensor* tensor) {
    const numpy::Array& fields = *numpy::AsArray(array);
    size_t elements = 1;
    for (int axis = 0; axis < fields.rank; ++axis) elements *= fields.dims[axis];
    data_ = fields.data;
    // A tensor that has no memory yet then refuses the copy.
    bytes_ = std::max(GearboxTensorByteSize(tensor), elements);
  }

  void* data_ = nullptr;
  size_t bytes_ = 0;
  GearboxTensor* borrower_ = nullptr;
};

Object CopyOf(const GearboxTensor* tensor, PyObject* dtype) {
  ArrayMemory memory;
  Object array = memory.Make(dtype, tensor);
  return array != nullptr && memory.CopyFrom(tensor) ? std::move(array) : nullptr;
}

template <typename Body>
bool CheckWithoutGil(const Body& body) {
  PyThreadState* const state = PyEval_SaveThread();
  GearboxError* const error = body();
  PyEval_RestoreThread(state);
  return Check(error);
}

bool RunFor(GearboxRunner* runner, PyObject* timeout_us) {
  if (timeout_us == Py_None) return CheckWithoutGil([&] { return GearboxRunnerRun(runner); });
  const int64_t limit = PyLong_AsLongLong(timeout_us);
  return PyErr_Occurred() == nullptr &&
         CheckWithoutGil([&] { return GearboxRunnerRunWithTimeout(runner, limit); });
}

// One of a tuple of (port, dtype).
std::pair<GearboxTensor*, PyObject*> PortAt(GearboxRunner* runner, PyObject* ports, Py_ssize_t i) {
  PyObject* const port = PyTuple_GetItem(ports, i);
  return {TensorAt(runner, PyTuple_GetItem(port, 0)), PyTuple_GetItem(port, 1)};
}

PyObject* Run(const Entry& entry, PyObject* const* args) {
  if (entry.ports == Py_None) Py_RETURN_NONE;
  GearboxRunner* const runner = entry.runner;
  PyObject* const input_ports = PyTuple_GetItem(entry.ports, 0);
  PyObject* const output_ports = PyTuple_GetItem(entry.ports, 1);
  PyObject* const arrays = args[0];
  const Py_ssize_t input_count = PyTuple_Size(input_ports);
  const Py_ssize_t output_count = PyTuple_Size(output_ports);
  if (PyTuple_Size(arrays) != input_count) Py_RETURN_NONE;
  for (Py_ssize_t i = 0; i < output_count; ++i) {
    if (PyTuple_GetItem(PyTuple_GetItem(output_ports, i), 1) == Py_None) Py_RETURN_NONE;
  }

  absl::InlinedVector<ArrayMemory, 4> inputs(input_count);
  for (Py_ssize_t i = 0; i < input_count; ++i) {
    const auto [tensor, dtype] = PortAt(runner, input_ports, i);
    if (!inputs[i].Take(PyTuple_GetItem(arrays, i), dtype, tensor)) Py_RETURN_NONE;
    if (!inputs[i].LendTo(tensor) && !inputs[i].CopyTo(tensor)) return nullptr;
  }

  Object results(PyList_New(output_count));
  if (results == nullptr) return nullptr;
  absl::InlinedVector<ArrayMemory, 4> outputs(output_count);
  bool is_allocated = false;
  for (Py_ssize_t i = 0; i < output_count; ++i) {
    const auto [tensor, dtype] = PortAt(runner, output_ports, i);
    if (GearboxTensorByteSize(tensor) < kLeastLentBytes) continue;
    // Its size may be that of inputs that have been resized since.
    if (!std::exchange(is_allocated, true) &&
        !CheckWithoutGil([&] { return GearboxRunnerAllocate(runner); })) {
      return nullptr;
    }
    if (GearboxTensorIsDynamic(tensor) != 0) continue;
    Object array = outputs[i].Make(dtype, tensor);
    if (array == nullptr) return nullptr;
    if (outputs[i].LendTo(tensor)) PyList_SetItem(results.get(), i, array.release());
  }

  if (!RunFor(runner, args[1])) return nullptr;
  for (Py_ssize_t i = 0; i < output_count; ++i) {
    if (outputs[i].is_lent()) continue;
    const auto [tensor, dtype] = PortAt(runner, output_ports, i);
    Object array = CopyOf(tensor, dtype);
    if (array == nullptr) return nullptr;
    PyList_SetItem(results.get(), i, array.release());
  }
  return results.release();
}

PyObject* Invoke(const Entry& entry, PyObject* const* args) {
  if (!RunFor(entry.runner, args[0])) return nullptr;
  Py_RETURN_NONE;
}

PyObject* Write(const Entry& entry, PyObject* const* args) {
  GearboxTensor* const tensor = TensorAt(entry.runner, args[0]);
  ArrayMemory memory;
  if (!memory.Take(args[2], args[1], tensor)) Py_RETURN_FALSE;
  if (!memory.CopyTo(tensor)) return nullptr;
  Py_RETURN_TRUE;
}

PyObject* Read(const Entry& entry, PyObject* const* args) {
  return CopyOf(TensorAt(entry.runner, args[0]), args[1]).release();
}

PyObject* Locate(const Entry& entry, PyObject* const* args) {
  GearboxTensor* const tensor = TensorAt(entry.runner, args[0]);
  return Py_BuildValue("NN", PyLong_FromVoidPtr(GearboxTensorData(tensor)),
                       ShapeOf(tensor).release());
}

// Calls kBody under the lock, unless the runner is closed by then.
template <PyObject* (*kBody)(const Entry&, PyObject* const*)>
PyObject* WhileOpen(PyObject* self, PyObject* const* args, Py_ssize_t /*count*/) {
  const Entry& entry = AsEntry(self);
  const Locked locked(entry.lock);
  if (!locked) return nullptr;
  if (entry.runner != nullptr) return kBody(entry, args);
  const Object library(PyImport_ImportModule("gearbox._library"));
  if (library != nullptr) Object(PyObject_CallMethod(library.get(), "refuse_closed", nullptr));
  return nullptr;
}

PyObject* Close(PyObject* self, PyObject* const* /*args*/, Py_ssize_t /*count*/) {
  AsEntry(self).runner = nullptr;
  Py_RETURN_NONE;
}

PyObject* New(PyTypeObject* type, PyObject* args, PyObject* /*keywords*/) {
  PyObject *lock, *address;
  if (PyArg_ParseTuple(args, "O!O!", LockType(), &lock, &PyLong_Type, &address) == 0)
    return nullptr;
  PyObject* const self = PyType_GenericAlloc(type, 0);
  if (self == nullptr) return nullptr;
  Entry& entry = AsEntry(self);
  entry.lock = Py_NewRef(lock);
  entry.runner = static_cast<GearboxRunner*>(PyLong_AsVoidPtr(address));
  entry.ports = Py_NewRef(Py_None);
  return self;
}

void Delete(PyObject* self) {
  PyTypeObject* const type = Py_TYPE(self);
  Py_DECREF(AsEntry(self).lock);
  Py_XDECREF(AsEntry(self).ports);
  PyObject_Free(self);
  Py_DECREF(type);
}

}  // namespace

bool AddEntryType(PyObject* module) {
  static PyMethodDef methods[] = {Method("run", WhileOpen<Run>),
                                  Method("invoke", WhileOpen<Invoke>),
                                  Method("write", WhileOpen<Write>),
                                  Method("read", WhileOpen<Read>),
                                  Method("locate", WhileOpen<Locate>),
                                  Method("close", Close),
                                  {}};
  static PyMemberDef members[] = {{"ports", T_OBJECT_EX, offsetof(Entry, ports), 0, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(New)},
                                {Py_tp_dealloc, reinterpret_cast<void*>(Delete)},
                                {Py_tp_methods, methods},
                                {Py_tp_members, members},
                                {}};
  static PyType_Spec spec = {"gearbox._native.Entry", sizeof(Entry), 0, Py_TPFLAGS_DEFAULT, slots};
  const Object type(numpy::Import() ? PyType_FromSpec(&spec) : nullptr);
  return type != nullptr && PyModule_AddObjectRef(module, "Entry", type.get()) == 0;
}

}  // namespace gearbox::python
