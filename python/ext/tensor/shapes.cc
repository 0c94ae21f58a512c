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
#include "python/ext/function.h"
#include "python/ext/pytree.h"
#include "python/ext/tensor/arguments.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayRef;
using array::ArrayType;
using array::Dense;

array::Order ToOrder(absl::string_view call, PyObject* order) {
  const absl::string_view letter = order == nullptr ? "A" : AsString(order);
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

Object Ravel(const Arguments& args) {
  const array::Order order = ToOrder(args.call, args[1]);
  if (IsNumber(args[0]) || (IsArray(args[0]) && Unwrap(args[0]).type().is_flat())) {
    return Borrow(args[0]);
  }
  return Wrap(array::Ravel(*ToArray(args.call, args[0]), order));
}

Object Reshape(const Arguments& args) {
  constexpr absl::string_view kCall = "tracejit.reshape()";
  const array::Shape shape = ToAxes(kCall, args[2]);
  const array::Order order = ToOrder(kCall, args[3]);
  const bool shrink = AsBool(args[4]);
  const auto reshape = [&](PyObject* like, const ArrayType& type, const Array& array) {
    return WrapLike(like, array::Reshape(kCall, type, array, shape, order, shrink));
  };
  if (const ArrayType* type = TypeOfClass(args[0])) {
    return reshape(args[0], *type, *ToArray(kCall, args[1]));
  }
  return MapArrays(kCall, args[1], [&](PyObject* leaf) {
    return reshape(leaf, Unwrap(leaf).type(), Unwrap(leaf));
  });
}

Object Concatenate(const Arguments& args) {
  const absl::string_view call = AsString(args[0]);
  const std::vector<Object> items = Items(args[1]);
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
                  array::MakeDense(type, array::Concatenate(call, parts, AsInt(args[2]))));
}

// What the package's Python code builds on. `call` names the public function in messages.
void BindPrimitives(PyObject* module) {
  Define(module, "_reshape(dtype, value, shape, order, shrink, /)",
         "reshape(), with None for the `dtype` of `value`.", Reshape);
  Define(module, "_map_arrays(call, tree, function, /)", "Maps the arrays of a PyTree.",
         [](const Arguments& args) {
           return MapArrays(AsString(args[0]), args[1],
                            [&](PyObject* leaf) { return Call(args[2], {leaf}); });
         });
  Define(module, "_concatenate(call, arrays, axis, /)", "Joins tensors or flat arrays.",
         Concatenate);
  Define(module, "_permute(call, tensor, axes, /)", "Reorders axes.", [](const Arguments& args) {
    const absl::string_view call = AsString(args[0]);
    const array::Shape axes = ToAxes(call, args[2]);
    return MapDense(call, args[1],
                    [&](const Dense& dense) { return array::Permute(call, dense, axes); });
  });
  Define(module, "_replicate(call, value, axis, tiles, repeats, /)",
         "Repeats each element along an axis, and then the whole.", [](const Arguments& args) {
           const absl::string_view call = AsString(args[0]);
           return MapDense(call, args[1], [&](const Dense& dense) {
             return array::Replicate(call, dense, AsInt(args[2]), AsInt(args[3]), AsInt(args[4]));
           });
         });
}

}  // namespace

void BindShapes(PyObject* module) {
  Define(module, "ravel(array, order='A')",
         R"(All elements of `array` in one flat array.

With order 'C' the last index runs fastest, and with 'F' the first. 'A' means 'C' for tensors and
'F' for nested arrays, whose components then alternate: x0, y0, x1, y1, ...)",
         Ravel);
  Define(module, "unravel(dtype, array, order='A')",
         "Makes a nested `dtype` from a flat `array`; the reverse of ravel().",
         [](const Arguments& args) {
           return WrapLike(args[0], array::Unravel(args.call, RequireType(args.call, args[0]),
                                                   RequireArray(args.call, args[1]),
                                                   ToOrder(args.call, args[2])));
         });
  Define(module, "sort(value, /, axis=-1, descending=False)",
         "A flat array or a tensor sorted along `axis`. It is stable, and NaN counts as largest.",
         [](const Arguments& args) {
           return MapDense(args.call, args[0], [&](const Dense& dense) {
             return array::Sort(args.call, dense, args.Int(1, -1), args.Bool(2, false));
           });
         });
  Define(module, "argsort(value, /, axis=-1, descending=False)",
         "The UInt32 positions along `axis` from which sort() takes its elements.",
         [](const Arguments& args) {
           return MapDense(args.call, args[0], [&](const Dense& dense) {
             return array::Argsort(args.call, dense, args.Int(1, -1), args.Bool(2, false));
           });
         });
  BindPrimitives(module);
}

}  // namespace tracejit::python
