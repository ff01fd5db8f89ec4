#include "allocator/recorder/cpython.hpp"

#include <dlfcn.h>

#include "caulk/error.hpp"

namespace caulk::recorder {
namespace {

template <typename Function>
void find_function(const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
  if (function == nullptr)
    throw Error(ErrorCode::kInvalidArgument, std::string("this Python has no ") + name);
}

Cpython find_cpython() {
  Cpython api{};
#define CAULK_FIND(name) find_function(#name, api.name)
  CAULK_FIND(PyGILState_GetThisThreadState);
  CAULK_FIND(PyGILState_Ensure);
  CAULK_FIND(PyGILState_Release);
  CAULK_FIND(PyErr_Fetch);
  CAULK_FIND(PyErr_Restore);
  CAULK_FIND(Py_DecRef);
  CAULK_FIND(PyThreadState_GetFrame);
  CAULK_FIND(PyFrame_GetBack);
  CAULK_FIND(PyFrame_GetCode);
  CAULK_FIND(PyCode_Addr2Line);
  CAULK_FIND(PyObject_GetAttr);
  CAULK_FIND(PyUnicode_InternFromString);
  CAULK_FIND(PyUnicode_AsEncodedString);
  CAULK_FIND(PyBytes_AsString);
  CAULK_FIND(PyLong_AsLong);
  CAULK_FIND(PyLong_AsVoidPtr);
  CAULK_FIND(PyLong_FromVoidPtr);
  CAULK_FIND(PyCFunction_NewEx);
  CAULK_FIND(PyWeakref_NewRef);
#undef CAULK_FIND
  return api;
}

}  // namespace

const Cpython& cpython() {
  static const Cpython api = find_cpython();
  return api;
}

PythonLock::PythonLock() : state_(cpython().PyGILState_Ensure()) {
  cpython().PyErr_Fetch(&type_, &value_, &traceback_);
}

PythonLock::~PythonLock() {
  cpython().PyErr_Restore(type_, value_, traceback_);
  cpython().PyGILState_Release(state_);
}

std::string text_attribute(PyObject* owner, const char* name) {
  const Cpython& api = cpython();
  const Reference key = made(api.PyUnicode_InternFromString(name));
  const Reference text = made(api.PyObject_GetAttr(owner, key.get()));
  // A file's name may hold bytes that are no UTF-8.
  const Reference bytes = made(api.PyUnicode_AsEncodedString(text.get(), "utf-8", "replace"));
  return api.PyBytes_AsString(bytes.get());
}

}  // namespace caulk::recorder
