#include "python/ext/foreign_modules.h"

#include "array/core/array.h"
#include "capi/releases.h"
#include "capi/table.h"
#include "capi/values.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/object.h"

namespace tracejit::python {
namespace {

using array::ArrayType;

// Whether an argument may be converted unasked: it loses no derivative, fraction or number.
bool IsHarmless(const ArrayType& from, const ArrayType& to) {
  if (from.is_jit() && from.backend() != to.backend()) return false;
  if (IsFloat(from.element()) && !IsFloat(to.element())) return false;
  return to.element() != Type::kBool || from.element() == Type::kBool;
}

// Nothing if `object` does not suit, so that pybind11 can try another overload.
capi::Owned FromPython(capi::Call call, const ArrayType& type, PyObject* object, bool convert) {
  capi::ReleaseWatch::Excuse();
  if (IsArray(object) && Unwrap(object).type() == type)
    return capi::Owned::Shared(array::ArrayRef(&Unwrap(object)));
  if (!convert || object == Py_None) return {};
  try {
    const ArrayType* given = TryCommonType(call, {object});
    if (given == nullptr || !IsHarmless(*given, type)) return {};
    return Construct(type, object);
  } catch (...) {
    TranslateException();
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) ThrowPending();
    PyErr_Clear();
    return {};
  }
}

capi::Owned ToPython(capi::Call, const array::ArrayRef& array, bool is_shared) {
  capi::ReleaseWatch::Excuse();
  return capi::Owned::Pointer(Wrap(is_shared ? array : Copy(*array)).release());
}

}  // namespace

void DefineConversions() {
  capi::Define<FromPython>("from_python");
  capi::Define<ToPython>("to_python");
}

}  // namespace tracejit::python
