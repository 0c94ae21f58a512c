// Lets pybind11 functions take and return ArrayRef, `const ArrayType*` and Object. An ArrayRef
// shares the slots of its Python object. The module translates tracejit::Error and PythonError.

#ifndef PYTHON_CASTERS_H_
#define PYTHON_CASTERS_H_

#include <pybind11/pybind11.h>

#include <utility>

#include "array/array.h"
#include "array/array_type.h"
#include "python/array_object.h"
#include "python/object.h"

// NOLINTBEGIN(readability-identifier-naming): pybind11 chooses these names.
namespace pybind11::detail {

template <>
struct type_caster<tracejit::array::ArrayRef> {
  PYBIND11_TYPE_CASTER(tracejit::array::ArrayRef, const_name("ArrayBase"));

  bool load(handle source, bool /*convert*/) {
    value = tracejit::array::ArrayRef(tracejit::python::UnwrapOrNull(source.ptr()));
    return static_cast<bool>(value);
  }
  static handle cast(tracejit::array::ArrayRef array, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return array ? tracejit::python::Wrap(std::move(array)).release() : none().release();
  }
};

template <>
struct type_caster<tracejit::array::ArrayType> {
  static constexpr auto name = const_name("type[ArrayBase]");
  template <typename>
  using cast_op_type = const tracejit::array::ArrayType*;

  bool load(handle source, bool /*convert*/) {
    type = tracejit::python::TypeOfClass(source.ptr());
    return type != nullptr;
  }
  static handle cast(const tracejit::array::ArrayType* type, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return Py_NewRef(tracejit::python::ClassOf(*type));
  }
  explicit operator const tracejit::array::ArrayType*() const { return type; }

  const tracejit::array::ArrayType* type = nullptr;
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

}  // namespace pybind11::detail
// NOLINTEND(readability-identifier-naming)

#endif  // PYTHON_CASTERS_H_
