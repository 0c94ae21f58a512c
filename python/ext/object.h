// Python objects and exceptions in C++. Everything in python/ needs the GIL.

#ifndef PYTHON_EXT_OBJECT_H_
#define PYTHON_EXT_OBJECT_H_

#include <Python.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace tracejit::python {

// An owned reference, or null: pybind11::object for the files that do without its slow headers. A
// plain PyObject* is always borrowed.
class Object {
 public:
  Object() = default;
  Object(const Object& other) : object_(Py_XNewRef(other.object_)) {}
  Object(Object&& other) noexcept : object_(other.release()) {}
  Object& operator=(Object other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Object() { Py_XDECREF(object_); }

  static Object Steal(PyObject* object) { return Object(object); }

  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  explicit Object(PyObject* object) : object_(object) {}

  PyObject* object_ = nullptr;
};

// Takes over the pending exception, and throws it as a pybind11::error_already_set.
[[noreturn]] void ThrowPending();
[[noreturn]] void RaiseText(PyObject* type, const std::string& message);
// For exceptions that ir/base/error.h has no kind for.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Raise(PyObject* type, const Parts&... parts) {
  RaiseText(type, absl::StrCat(parts...));
}

// Own takes a new reference from the C API, and Check a status. Both throw if the call failed.
inline Object Own(PyObject* result) {
  if (result == nullptr) ThrowPending();
  return Object::Steal(result);
}
inline int Check(int status) {
  if (status < 0) ThrowPending();
  return status;
}
inline Object Borrow(PyObject* object) { return Object::Steal(Py_XNewRef(object)); }

// In a catch block, makes the exception being handled Python's pending one. The unwinding that
// ends a thread passes through.
void TranslateException();

// The bodies of C API callbacks: Guard for those that give an object, GuardStatus for 0 or -1.
template <typename Body>
PyObject* Guard(Body&& body) {
  try {
    return body().release();
  } catch (...) {
    TranslateException();
    return nullptr;
  }
}
template <typename Body>
int GuardStatus(Body&& body) {
  try {
    body();
    return 0;
  } catch (...) {
    TranslateException();
    return -1;
  }
}

inline Object None() { return Borrow(Py_None); }
inline Object NewBool(bool value) { return Borrow(value ? Py_True : Py_False); }
inline Object NewInt(int64_t value) { return Own(PyLong_FromLongLong(value)); }
inline Object NewFloat(double value) { return Own(PyFloat_FromDouble(value)); }
Object NewString(absl::string_view text);
Object NewTuple(absl::Span<const Object> items);
Object NewList(absl::Span<const Object> items);
Object NewIntTuple(absl::Span<const int64_t> items);

inline bool AsBool(PyObject* object) { return Check(PyObject_IsTrue(object)) != 0; }
int64_t AsInt(PyObject* object);  // Of anything with __index__.
double AsDouble(PyObject* object);
absl::string_view AsString(PyObject* object);  // Valid while `object` lives.
std::vector<Object> Items(PyObject* iterable);

Object GetAttr(PyObject* object, const char* name);
Object GetAttrOrNull(PyObject* object, const char* name);
// An attribute of a module, which is imported if need be.
Object Import(const char* module, const char* name);
Object Call(PyObject* callable, absl::Span<PyObject* const> arguments = {});

std::string Repr(PyObject* object);
// For messages: the name of `object` if it is a class, and otherwise that of its class.
std::string TypeName(PyObject* object);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_OBJECT_H_
