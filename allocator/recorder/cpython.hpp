// The few functions of CPython's public API that the recorder calls. They are found in the running
// process, so one build serves every Python and needs no header of its.
#pragma once

#include <memory>
#include <new>
#include <string>

namespace caulk::recorder {

struct PyObject;
struct PyThreadState;

struct PyMethodDef {
  const char* name;
  PyObject* (*function)(PyObject* self, PyObject* argument);
  int flags;
  const char* documentation;
};

// NOLINTBEGIN(readability-identifier-naming): the names are CPython's.
struct Cpython {
  // The only one that needs no lock of Python's. Null on a thread that Python does not know.
  PyThreadState* (*PyGILState_GetThisThreadState)();
  int (*PyGILState_Ensure)();
  void (*PyGILState_Release)(int);
  void (*PyErr_Fetch)(PyObject**, PyObject**, PyObject**);
  void (*PyErr_Restore)(PyObject*, PyObject*, PyObject*);
  void (*Py_DecRef)(PyObject*);
  PyObject* (*PyThreadState_GetFrame)(PyThreadState*);
  PyObject* (*PyFrame_GetBack)(PyObject*);
  PyObject* (*PyFrame_GetCode)(PyObject*);
  int (*PyCode_Addr2Line)(PyObject*, int);
  PyObject* (*PyObject_GetAttr)(PyObject*, PyObject*);
  PyObject* (*PyUnicode_InternFromString)(const char*);
  PyObject* (*PyUnicode_AsEncodedString)(PyObject*, const char*, const char*);
  const char* (*PyBytes_AsString)(PyObject*);
  long (*PyLong_AsLong)(PyObject*);  // NOLINT(google-runtime-int)
  void* (*PyLong_AsVoidPtr)(PyObject*);
  PyObject* (*PyLong_FromVoidPtr)(void*);
  PyObject* (*PyCFunction_NewEx)(PyMethodDef*, PyObject*, PyObject*);
  PyObject* (*PyWeakref_NewRef)(PyObject*, PyObject*);
};
// NOLINTEND(readability-identifier-naming)

// Throws `Error` in a process that has no CPython.
const Cpython& cpython();

struct DropReference {
  void operator()(PyObject* object) const { cpython().Py_DecRef(object); }
};
using Reference = std::unique_ptr<PyObject, DropReference>;

// For the result of a call that can fail only for want of memory.
inline Reference made(PyObject* object) {
  if (object == nullptr) throw std::bad_alloc();
  return Reference(object);
}

// Holds Python's lock. An exception that is on its way waits meanwhile, and a new one is dropped.
class PythonLock {
 public:
  PythonLock();
  PythonLock(const PythonLock&) = delete;
  PythonLock& operator=(const PythonLock&) = delete;
  ~PythonLock();

 private:
  const int state_;
  PyObject* type_ = nullptr;
  PyObject* value_ = nullptr;
  PyObject* traceback_ = nullptr;
};

// An attribute that is a string, as valid UTF-8. It needs Python's lock.
std::string text_attribute(PyObject* owner, const char* name);

}  // namespace caulk::recorder
