#include "bindings/python/native/lock.h"

#include <chrono>
#include <mutex>
#include <new>

namespace gearbox::python {
namespace {

// How long a waiting thread may leave Ctrl-C unanswered.
constexpr std::chrono::milliseconds kSignalInterval(50);

struct Lock {
  PyObject head;
  std::recursive_timed_mutex mutex;
};

PyTypeObject* lock_type;

std::recursive_timed_mutex& MutexOf(PyObject* lock) { return reinterpret_cast<Lock*>(lock)->mutex; }

bool Acquire(PyObject* lock) {
  bool is_held = MutexOf(lock).try_lock();
  while (!is_held) {
    if (PyErr_CheckSignals() != 0) return false;
    PyThreadState* const state = PyEval_SaveThread();
    is_held = MutexOf(lock).try_lock_for(kSignalInterval);
    PyEval_RestoreThread(state);
  }
  return true;
}

PyObject* New(PyTypeObject* type, PyObject* /*args*/, PyObject* /*keywords*/) {
  PyObject* const lock = PyType_GenericAlloc(type, 0);
  if (lock != nullptr) new (&MutexOf(lock)) std::recursive_timed_mutex;
  return lock;
}

PyObject* Enter(PyObject* lock, PyObject* const* /*args*/, Py_ssize_t /*count*/) {
  if (!Acquire(lock)) return nullptr;
  Py_RETURN_NONE;
}

PyObject* Exit(PyObject* lock, PyObject* const* /*args*/, Py_ssize_t /*count*/) {
  MutexOf(lock).unlock();
  Py_RETURN_NONE;
}

PyObject* Reset(PyObject* lock, PyObject* const* /*args*/, Py_ssize_t /*count*/) {
  new (&MutexOf(lock)) std::recursive_timed_mutex;
  Py_RETURN_NONE;
}

}  // namespace

Locked::Locked(PyObject* lock) : lock_(Acquire(lock) ? lock : nullptr) {}

Locked::~Locked() {
  if (lock_ != nullptr) MutexOf(lock_).unlock();
}

PyTypeObject* LockType() { return lock_type; }

bool AddLockType(PyObject* module) {
  static PyMethodDef methods[] = {
      Method("__enter__", Enter), Method("__exit__", Exit), Method("reset", Reset), {}};
  static PyType_Slot slots[] = {
      {Py_tp_new, reinterpret_cast<void*>(New)}, {Py_tp_methods, methods}, {}};
  static PyType_Spec spec = {"gearbox._native.Lock", sizeof(Lock), 0, Py_TPFLAGS_DEFAULT, slots};
  lock_type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
  return lock_type != nullptr && PyModule_AddType(module, lock_type) == 0;
}

}  // namespace gearbox::python
