#include "python/ext/tensor/arguments.h"

#include <cstdint>

#include "ir/base/error.h"
#include "python/ext/array_object.h"

namespace tracejit::python {

ReduceOp ToReduceOp(absl::string_view call, PyObject* op) {
  if (absl::string_view(Py_TYPE(op)->tp_name) != "ReduceOp") {
    Fail(ErrorKind::kType, call, ": `op` must be a tracejit.ReduceOp, not ", Repr(op), ".");
  }
  const int64_t value = AsInt(GetAttr(op, "_value_").get());
  if (value < 0 || value > static_cast<int64_t>(ReduceOp::kOr)) {
    Fail(ErrorKind::kValue, call, ": ", Repr(op), " is not a member of tracejit.ReduceOp.");
  }
  return static_cast<ReduceOp>(value);
}

array::Shape ToAxes(absl::string_view call, PyObject* axes) {
  if (PyTuple_Check(axes) || PyList_Check(axes)) {
    array::Shape result;
    for (const Object& axis : Items(axes)) result.push_back(AsInt(axis.get()));
    return result;
  }
  if (PyIndex_Check(axes) == 0) {
    Fail(ErrorKind::kType, call, ": an axis must be an integer or a tuple of them, not ",
         Repr(axes), ".");
  }
  return {AsInt(axes)};
}

void CheckMode(absl::string_view call, PyObject* mode) {
  if (mode == nullptr || mode == Py_None) return;
  if (!PyUnicode_Check(mode) || (AsString(mode) != "evaluated" && AsString(mode) != "symbolic")) {
    Fail(ErrorKind::kRuntime, call, ": `mode` must be 'evaluated', 'symbolic' or None, not ",
         Repr(mode), ".");
  }
}

array::Array& RequireDense(absl::string_view call, PyObject* object) {
  array::Array* array = UnwrapOrNull(object);
  if (array == nullptr || array->type().is_nested()) {
    Fail(ErrorKind::kType, call, ": expected a tensor or a flat array, but got ", TypeName(object),
         ". Convert it to a tensor first.");
  }
  return *array;
}

}  // namespace tracejit::python
