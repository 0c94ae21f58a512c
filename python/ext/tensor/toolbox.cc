#include "python/ext/tensor/toolbox.h"

#include <vector>

#include "array/algebra/modulo.h"
#include "array/core/elementwise.h"
#include "array/tensor/broadcast.h"
#include "array/tensor/einsum.h"
#include "array/tensor/search.h"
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

}  // namespace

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
