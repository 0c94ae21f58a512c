#include "python/ext/tensor/shapes.h"

#include <utility>
#include <vector>

#include "array/tensor/assemble.h"
#include "array/tensor/reshape.h"
#include "array/tensor/sort.h"
#include "array/tensor/view.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/pytree.h"
#include "python/ext/tensor/arguments.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayRef;
using array::ArrayType;
using array::Dense;

array::Order ToOrder(absl::string_view call, PyObject* order) {
  const absl::string_view letter = AsString(order);
  if (letter == "A") return array::Order::kNatural;
  if (letter == "C") return array::Order::kRowMajor;
  if (letter == "F") return array::Order::kColumnMajor;
  Fail(ErrorKind::kRuntime, call, ": `order` must be 'A', 'C' or 'F', not ", Repr(order), ".");
}

// Applies `map` to the contents of a tensor or a flat array.
Object MapDense(absl::string_view call, PyObject* object,
                absl::FunctionRef<Dense(const Dense&)> map) {
  const Array& array = RequireDense(call, object);
  Dense result = map(array::DenseOf(array));
  const ArrayType& type = array.type().WithElement(result.value.type());
  return WrapLike(object, array::MakeDense(type, std::move(result)));
}

}  // namespace

Object Ravel(PyObject* value, PyObject* order) {
  constexpr absl::string_view kCall = "tracejit.ravel()";
  const array::Order wanted = ToOrder(kCall, order);
  if (IsNumber(value) || (IsArray(value) && Unwrap(value).type().is_flat())) return Borrow(value);
  return Wrap(array::Ravel(*ToArray(kCall, value), wanted));
}

Object Unravel(PyObject* dtype, PyObject* flat, PyObject* order) {
  constexpr absl::string_view kCall = "tracejit.unravel()";
  return WrapLike(dtype, array::Unravel(kCall, RequireType(kCall, dtype), RequireArray(kCall, flat),
                                        ToOrder(kCall, order)));
}

Object Reshape(PyObject* dtype, PyObject* value, PyObject* shape, PyObject* order, bool shrink) {
  constexpr absl::string_view kCall = "tracejit.reshape()";
  const array::Shape sizes = ToAxes(kCall, shape);
  const array::Order wanted = ToOrder(kCall, order);
  const auto reshape = [&](PyObject* like, const ArrayType& type, const Array& array) {
    return WrapLike(like, array::Reshape(kCall, type, array, sizes, wanted, shrink));
  };
  if (const ArrayType* type = TypeOfClass(dtype))
    return reshape(dtype, *type, *ToArray(kCall, value));
  return MapArrays(kCall, value, [&](PyObject* leaf) {
    return reshape(leaf, Unwrap(leaf).type(), Unwrap(leaf));
  });
}

Object Concatenate(absl::string_view call, PyObject* arrays, PyObject* axis) {
  const std::vector<Object> items = Items(arrays);
  if (items.empty()) Fail(ErrorKind::kRuntime, call, ": give at least one array.");
  const ArrayType& type = RequireDense(call, items[0].get()).type();
  std::vector<Dense> parts;
  for (const Object& item : items) {
    const Array& part = RequireDense(call, item.get());
    if (part.type() != type) {
      Fail(ErrorKind::kType, call, ": a ", type.FullName(), " and a ", part.type().FullName(),
           " cannot be joined. Convert them to one type.");
    }
    parts.push_back(array::DenseOf(part));
  }
  return WrapLike(items[0].get(),
                  array::MakeDense(type, array::Concatenate(call, parts, AsInt(axis))));
}

Object Permute(absl::string_view call, PyObject* tensor, PyObject* axes) {
  const array::Shape order = ToAxes(call, axes);
  return MapDense(call, tensor,
                  [&](const Dense& dense) { return array::Permute(call, dense, order); });
}

Object Replicate(absl::string_view call, PyObject* value, PyObject* axis, PyObject* tiles,
                 PyObject* repeats) {
  return MapDense(call, value, [&](const Dense& dense) {
    return array::Replicate(call, dense, AsInt(axis), AsInt(tiles), AsInt(repeats));
  });
}

Object Sort(PyObject* value, std::optional<int64_t> axis, bool descending) {
  constexpr absl::string_view kCall = "tracejit.sort()";
  return MapDense(kCall, value, [&](const Dense& dense) {
    return array::Sort(kCall, dense, axis.value_or(-1), descending);
  });
}

Object Argsort(PyObject* value, std::optional<int64_t> axis, bool descending) {
  constexpr absl::string_view kCall = "tracejit.argsort()";
  return MapDense(kCall, value, [&](const Dense& dense) {
    return array::Argsort(kCall, dense, axis.value_or(-1), descending);
  });
}

}  // namespace tracejit::python
