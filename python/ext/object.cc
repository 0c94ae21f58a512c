#include "python/ext/object.h"

#include <cxxabi.h>
#include <pybind11/pybind11.h>

#include <new>
#include <stdexcept>

#include "ir/base/error.h"
#include "python/ext/call_errors.h"

namespace tracejit::python {
namespace {

PyObject* ExceptionClass(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kType: return PyExc_TypeError;
    case ErrorKind::kValue: return PyExc_ValueError;
    case ErrorKind::kIndex: return PyExc_IndexError;
    case ErrorKind::kMemory: return PyExc_MemoryError;
    case ErrorKind::kInterrupt: return PyExc_KeyboardInterrupt;
    default: return PyExc_RuntimeError;
  }
}

// Unlike PyErr_SetString, this accepts a message that quotes bytes which are not UTF-8.
void SetError(PyObject* type, absl::string_view message) {
  const Object text = Object::Steal(
      PyUnicode_DecodeUTF8(message.data(), static_cast<Py_ssize_t>(message.size()), "replace"));
  if (text) PyErr_SetObject(type, text.get());
}

}  // namespace

void ThrowPending() { throw pybind11::error_already_set(); }

void RaiseText(PyObject* type, const std::string& message) {
  SetError(type, message);
  ThrowPending();
}

void TranslateException() {
  try {
    throw;
  } catch (const abi::__forced_unwind&) {
    throw;
  } catch (pybind11::error_already_set& error) {
    error.restore();
  } catch (const pybind11::builtin_exception& error) {
    error.set_error();
  } catch (const Error& error) {
    // Python has noted the same signal, and must not raise it a second time.
    if (error.kind() == ErrorKind::kInterrupt && PyErr_CheckSignals() < 0) return;
    SetError(ExceptionClass(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::length_error&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    SetError(PyExc_RuntimeError, error.what());
  }
  NameCallInError();
}

Object NewString(absl::string_view text) {
  return Own(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

Object NewTuple(absl::Span<const Object> items) {
  Object tuple = Own(PyTuple_New(std::ssize(items)));
  for (size_t i = 0; i < items.size(); ++i) {
    PyTuple_SET_ITEM(tuple.get(), i, Py_NewRef(items[i].get()));
  }
  return tuple;
}

Object NewList(absl::Span<const Object> items) {
  Object list = Own(PyList_New(std::ssize(items)));
  for (size_t i = 0; i < items.size(); ++i) {
    PyList_SET_ITEM(list.get(), i, Py_NewRef(items[i].get()));
  }
  return list;
}

Object NewIntTuple(absl::Span<const int64_t> items) {
  Object tuple = Own(PyTuple_New(std::ssize(items)));
  for (size_t i = 0; i < items.size(); ++i) {
    PyTuple_SET_ITEM(tuple.get(), i, NewInt(items[i]).release());
  }
  return tuple;
}

int64_t AsInt(PyObject* object) {
  const int64_t value = PyLong_AsLongLong(object);
  if (value == -1 && PyErr_Occurred() != nullptr) ThrowPending();
  return value;
}

double AsDouble(PyObject* object) {
  const double value = PyFloat_AsDouble(object);
  if (value == -1 && PyErr_Occurred() != nullptr) ThrowPending();
  return value;
}

absl::string_view AsString(PyObject* object) {
  if (!PyUnicode_Check(object)) {
    Fail(ErrorKind::kType, "tracejit: expected a string, not a ", TypeName(object), ".");
  }
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object, &size);
  if (text == nullptr) ThrowPending();
  return {text, static_cast<size_t>(size)};
}

std::vector<Object> Items(PyObject* iterable) {
  const Object sequence =
      Own(PyList_CheckExact(iterable) ? Py_NewRef(iterable) : PySequence_Tuple(iterable));
  std::vector<Object> items(PySequence_Fast_GET_SIZE(sequence.get()));
  for (size_t i = 0; i < items.size(); ++i) {
    items[i] = Borrow(PySequence_Fast_GET_ITEM(sequence.get(), i));
  }
  return items;
}

Object GetAttr(PyObject* object, const char* name) {
  return Own(PyObject_GetAttrString(object, name));
}

Object GetAttrOrNull(PyObject* object, const char* name) {
  PyObject* value = PyObject_GetAttrString(object, name);
  if (value != nullptr || PyErr_ExceptionMatches(PyExc_AttributeError) == 0) return Own(value);
  PyErr_Clear();
  return {};
}

Object Import(const char* module, const char* name) {
  return GetAttr(Own(PyImport_ImportModule(module)).get(), name);
}

Object Call(PyObject* callable, absl::Span<PyObject* const> arguments) {
  return Own(PyObject_Vectorcall(callable, arguments.data(), arguments.size(), nullptr));
}

std::string Repr(PyObject* object) {
  return std::string(AsString(Own(PyObject_Repr(object)).get()));
}

std::string TypeName(PyObject* object) {
  return (PyType_Check(object) ? reinterpret_cast<PyTypeObject*>(object) : Py_TYPE(object))
      ->tp_name;
}

}  // namespace tracejit::python
