// pybind11, and what it needs to know of our types. Include this in place of its own headers.
//
// Those are slow to compile. So a folder has one file with all its `def`s, the logic is in ordinary
// functions elsewhere, and bindings.cc calls that file's Bind function:
//
//   void BindRandom(PyObject* handle) {
//     py::module_ module = AsModule(handle);
//     module.def("shuffle", &Shuffle, py::arg("value"), Integer("axis") = 0, "What it does.");
//     py::class_<Deck>(module, "Deck", py::module_local()).def("draw", &Deck::Draw);
//   }
//
// Besides pybind11's own and the standard containers, parameters and results may have these types:
//
//   PyObject*                 any object, borrowed (parameters only)
//   Object                    any object, owned
//   array::Array& or *        the slots of an array object; None is a null pointer (parameters
//   only) array::ArrayRef           the same; as a result, what Wrap gives const array::ArrayType&
//   an array class
//
// Let exceptions through: Error and those of Python are translated. Do not overload a name. Once
// all is bound, publish.h gives each function its signature. Functions that a program calls for
// each traced operation use the cheaper calls of function.h instead.

#ifndef PYTHON_EXT_CASTERS_H_
#define PYTHON_EXT_CASTERS_H_

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <utility>

#include "absl/types/span.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "python/ext/array_object.h"
#include "python/ext/object.h"

namespace tracejit::python {

namespace py = pybind11;

inline py::module_ AsModule(PyObject* module) {
  return py::reinterpret_borrow<py::module_>(module);
}

// An integer parameter. A plain py::arg would truncate some floats, such as NumPy's.
inline py::arg Integer(const char* name) { return py::arg(name).noconvert(); }

// The arguments that `*args` took.
inline absl::Span<PyObject* const> Rest(const py::args& arguments) {
  return {PySequence_Fast_ITEMS(arguments.ptr()), arguments.size()};
}

// Gives all arrays a property.
inline void AddProperty(const char* name, const char* doc, const py::cpp_function& getter,
                        const py::cpp_function& setter = {}) {
  const py::handle property(reinterpret_cast<PyObject*>(&PyProperty_Type));
  py::handle(reinterpret_cast<PyObject*>(ArrayBase())).attr(name) =
      property(getter, setter ? py::handle(setter) : py::handle(Py_None), py::none(), doc);
}

namespace internal {
inline PyObject* OmittedArgument() {
  static constinit PyObject* marker = nullptr;
  if (marker == nullptr) marker = py::list().release().ptr();
  return marker;
}
}  // namespace internal

// A PyObject* parameter that is null if it is left out. The signature shows `shown` as its default.
inline py::arg_v Omissible(const char* name, const char* shown) {
  return {name, py::handle(internal::OmittedArgument()), shown};
}

}  // namespace tracejit::python

namespace pybind11::detail {

template <>
struct type_caster<PyObject> {
  static constexpr auto name = const_name("object");
  template <typename>
  using cast_op_type = PyObject*;

  bool load(handle source, bool /*convert*/) {
    if (source.ptr() != tracejit::python::internal::OmittedArgument()) object = source.ptr();
    return true;
  }
  operator PyObject*() const { return object; }

  PyObject* object = nullptr;
};

template <>
struct type_caster<tracejit::python::Object> {
  PYBIND11_TYPE_CASTER(tracejit::python::Object, const_name("object"));

  bool load(handle source, bool /*convert*/) {
    value = tracejit::python::Borrow(source.ptr());
    return true;
  }
  static handle cast(tracejit::python::Object object, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return object.release();
  }
};

template <>
struct type_caster<tracejit::array::Array> {
  static constexpr auto name = const_name("ArrayBase");
  template <typename T>
  using cast_op_type = detail::cast_op_type<T>;

  bool load(handle source, bool /*convert*/) {
    array = tracejit::python::UnwrapOrNull(source.ptr());
    return array != nullptr || source.is_none();
  }
  operator tracejit::array::Array*() const { return array; }
  operator tracejit::array::Array&() const {
    if (array == nullptr) throw reference_cast_error();
    return *array;
  }

  tracejit::array::Array* array = nullptr;
};

template <>
struct type_caster<tracejit::array::ArrayRef> {
  PYBIND11_TYPE_CASTER(tracejit::array::ArrayRef, const_name("ArrayBase"));

  bool load(handle source, bool /*convert*/) {
    value = tracejit::array::ArrayRef(tracejit::python::UnwrapOrNull(source.ptr()));
    return static_cast<bool>(value);
  }
  static handle cast(tracejit::array::ArrayRef array, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return (array ? tracejit::python::Wrap(std::move(array)) : tracejit::python::None()).release();
  }
};

template <>
struct type_caster<tracejit::array::ArrayType> {
  static constexpr auto name = const_name("type[ArrayBase]");
  template <typename>
  using cast_op_type = const tracejit::array::ArrayType&;

  bool load(handle source, bool /*convert*/) {
    array_type = tracejit::python::TypeOfClass(source.ptr());
    return array_type != nullptr;
  }
  operator const tracejit::array::ArrayType&() const { return *array_type; }
  static handle cast(const tracejit::array::ArrayType& source, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return Py_NewRef(tracejit::python::ClassOf(source));
  }

  const tracejit::array::ArrayType* array_type = nullptr;
};

}  // namespace pybind11::detail

#endif  // PYTHON_EXT_CASTERS_H_
