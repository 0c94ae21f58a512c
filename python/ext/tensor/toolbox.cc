#include "python/ext/tensor/toolbox.h"

#include <vector>

#include "array/algebra/modulo.h"
#include "array/core/elementwise.h"
#include "array/tensor/broadcast.h"
#include "array/tensor/einsum.h"
#include "array/tensor/search.h"
#include "array/tensor/shift.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/tensor/arguments.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayRef;
using array::ArrayType;
using array::Dense;

// `object` as one element of `type`.
ad::Value OneElement(absl::string_view call, const char* name, const ArrayType& type,
                     PyObject* object) {
  ad::Value value = array::DenseOf(*Coerce(type.tensor(), object)).value;
  if (value.width() != 1) {
    Fail(ErrorKind::kValue, call, ": ", name, " must be one number, but has ", value.width(), ".");
  }
  return value;
}

}  // namespace

Object Roll(PyObject* value, PyObject* shifts) {
  constexpr absl::string_view kCall = "tracejit.roll()";
  const Array& source = RequireDense(kCall, value);
  std::vector<array::Shift> moves;
  for (const Object& shift : Items(shifts)) {
    const std::vector<Object> pair = Items(shift.get());
    PyObject* distance = pair.at(1).get();
    const Type element = IsArray(distance) ? Unwrap(distance).type().element() : Type::kInt64;
    if (IsArray(distance) ? !IsInteger(element) : PyIndex_Check(distance) == 0) {
      Fail(ErrorKind::kType, kCall, ": a shift must be an integer, not a ", TypeName(distance),
           ".");
    }
    moves.push_back(
        {AsInt(pair[0].get()),
         OneElement(kCall, "a shift", source.type().WithElement(element), distance).var()});
  }
  return WrapLike(
      value, array::MakeDense(source.type(), array::Roll(kCall, array::DenseOf(source), moves)));
}

Object Pad(PyObject* value, PyObject* margins, absl::string_view mode) {
  constexpr absl::string_view kCall = "tracejit.pad()";
  const Array& source = RequireDense(kCall, value);
  std::vector<array::Margins> axes;
  for (const Object& axis : Items(margins)) {
    const std::vector<Object> items = Items(axis.get());
    axes.push_back({AsInt(items.at(0).get()), AsInt(items.at(1).get()),
                    OneElement(kCall, "a constant", source.type(), items.at(2).get()),
                    OneElement(kCall, "a constant", source.type(), items.at(3).get())});
  }
  return WrapLike(value,
                  array::MakeDense(source.type(), array::Pad(kCall, array::DenseOf(source), axes,
                                                             array::PaddingNamed(kCall, mode))));
}

Object BroadcastTo(PyObject* tensor, PyObject* shape) {
  constexpr absl::string_view kCall = "tracejit.broadcast_to()";
  const Array& source = RequireDense(kCall, tensor);
  const Dense dense = array::DenseOf(source);
  const array::Shape sizes = ToShape(kCall, shape);
  if (sizes.size() < dense.shape.size()) {
    Fail(ErrorKind::kValue, kCall, ": the shape ", array::ShapeText(dense.shape),
         " has more axes than ", array::ShapeText(sizes), ".");
  }
  const ArrayType& type = sizes.size() == 1 ? source.type() : source.type().tensor();
  return WrapLike(
      tensor,
      array::MakeDense(
          type, {sizes, array::Read(dense.value, array::BroadcastView(dense.shape, sizes))}));
}

namespace {

// `common`, unless it is unsigned and one of the arrays is signed.
Type HoldingBoth(absl::string_view call, Type common, PyObject* a, PyObject* b) {
  const auto is_signed = [](PyObject* x) {
    return IsArray(x) && IsSignedInt(Unwrap(x).type().element());
  };
  if (!IsUnsignedInt(common) || (!is_signed(a) && !is_signed(b))) return common;
  if (common == Type::kUInt64) {
    Fail(ErrorKind::kType, call, ": no type holds both UInt64 and signed integers. Convert one.");
  }
  return Type::kInt64;
}

}  // namespace

Object SearchSorted(PyObject* sorted, PyObject* keys, bool right) {
  constexpr absl::string_view kCall = "tracejit.searchsorted()";
  Array& table = RequireDense(kCall, sorted);
  if (array::DenseOf(table).shape.size() != 1) {
    Fail(ErrorKind::kValue, kCall, ": the sorted array must have one axis, but its shape is ",
         array::ShapeText(table.shape), ".");
  }
  Array& storage = table.type().is_tensor() ? table.storage() : table;
  const Type element = HoldingBoth(
      kCall, CommonType(kCall, {Wrap(ArrayRef(&storage)).get(), keys}).element(), sorted, keys);
  const ArrayType& like = IsArray(keys)    ? Unwrap(keys).type().plain()
                          : IsNumber(keys) ? table.type()
                                           : table.type().tensor();
  const ArrayType& type =
      like.WithElement(element).WithBackend(table.type().backend(), table.type().differentiable());
  const array::Side side = right ? array::Side::kRight : array::Side::kLeft;
  return Wrap(
      array::MapLeaves(*Coerce(type, keys), type.WithElement(Type::kUInt32), [&](Array& leaf) {
        return ad::Value(array::SearchSorted(storage, leaf.value.var(), side));
      }));
}

Object Einsum(absl::string_view call, absl::string_view subscripts, PyObject* operands) {
  const std::vector<Object> items = Items(operands);
  std::vector<PyObject*> objects;
  objects.reserve(items.size());
  for (const Object& item : items) objects.push_back(item.get());
  const ArrayType& type = CommonType(call, objects).tensor();
  std::vector<Dense> tensors;
  tensors.reserve(items.size());
  for (PyObject* object : objects) tensors.push_back(array::DenseOf(*Coerce(type, object)));
  return Wrap(array::MakeDense(type, array::Einsum(call, subscripts, tensors)));
}

Object Eye(PyObject* dtype, int64_t rows, int64_t columns, int64_t diagonal) {
  constexpr absl::string_view kCall = "tracejit.eye()";
  const ArrayType& type = RequireType(kCall, dtype);
  if (!type.is_tensor()) {
    Fail(ErrorKind::kType, kCall, ": expected a tensor type such as TensorXf, not ",
         TypeName(dtype), ". For a matrix type, use identity().");
  }
  return WrapLike(dtype, array::MakeDense(type, array::Eye(type.backend(), type.element(), rows,
                                                           columns, diagonal)));
}

Object Modulo(PyObject* a, PyObject* b) {
  constexpr absl::string_view kCall = "tracejit.mod()";
  const ArrayType& common = CommonType(kCall, {a, b});
  const ArrayType& type = common.WithElement(HoldingBoth(kCall, common.element(), a, b));
  if (type.is_special() || type.element() == Type::kBool) {
    Fail(ErrorKind::kType, kCall, ": a ", type.name(), " has no remainder. Use real numbers.");
  }
  const ArrayRef result =
      array::Zip(kCall, type, {Coerce(type, a).get(), Coerce(type, b).get()},
                 [](absl::Span<const ad::Value> x) { return array::FlooredModulo(x[0], x[1]); });
  return IsArray(a) ? WrapLike(a, result) : Wrap(result);
}

}  // namespace tracejit::python
