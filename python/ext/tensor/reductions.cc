#include "python/ext/tensor/reductions.h"

#include <cstddef>
#include <string>

#include "absl/strings/str_cat.h"
#include "array/core/convert.h"
#include "array/core/elementwise.h"
#include "array/tensor/norm.h"
#include "array/tensor/reduce.h"
#include "array/tensor/softmax.h"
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
using array::AxisSet;

constexpr char kAxesDoc[] = R"(

`axis` is an integer, a tuple of them, or None for all axes. By default a tensor is reduced along
all axes, and anything else along its first. Reducing the lanes of an array leaves width 1.
`keepdims` keeps a tensor's reduced axes with size 1. `value` may also be a Python iterable.)";
constexpr char kModeDoc[] =
    " `mode` changes nothing: reductions are lazy and fuse with their input.";

// Reductions of plain Python values are written in Python.
Object CallForIterables(const char* name, absl::Span<PyObject* const> arguments) {
  return Call(Import("tracejit._tensors.iterables", name).get(), arguments);
}

using Reduction = ArrayRef (*)(absl::string_view call, const Array& array, AxisSet axes,
                               bool keepdims);

template <ReduceOp kOp>
ArrayRef Combine(absl::string_view call, const Array& array, AxisSet axes, bool keepdims) {
  return array::Reduce(call, kOp, array, axes, keepdims);
}

struct ReductionRow {
  const char* name;
  Reduction reduction;
  bool for_masks;
  const char* doc;
};

// The first rows are in the order of ReduceOp, from kAdd.
constexpr ReductionRow kReductions[] = {
    {"sum", Combine<ReduceOp::kAdd>, false, "Adds up the elements of `value`."},
    {"prod", Combine<ReduceOp::kMul>, false, "Multiplies the elements of `value`."},
    {"min", Combine<ReduceOp::kMin>, false,
     "The smallest element. A NaN is skipped among the components of a vector, and is the result "
     "among lanes or in a tensor."},
    {"max", Combine<ReduceOp::kMax>, false,
     "The largest element. A NaN is skipped among the components of a vector, and is the result "
     "among lanes or in a tensor."},
    {"all", Combine<ReduceOp::kAnd>, true, "Whether all elements of a mask are true."},
    {"any", Combine<ReduceOp::kOr>, true, "Whether any element of a mask is true."},
    {"none", array::NoneTrue, true, "Whether no element of a mask is true."},
    {"count", array::Count, true, "The number of true elements of a mask, as UInt32."},
    {"mean", array::Mean, false, "The average of the elements of `value`."},
    {"norm", array::Norm, false, "The Euclidean length of `value`."},
    {"squared_norm", array::SquaredNorm, false, "The sum of the squares of the elements."},
};

const ReductionRow& RowOf(absl::string_view call, ReduceOp op) {
  array::CheckReducible(call, op, array::ArrayType::Number(Type::kInt64));
  return kReductions[static_cast<size_t>(op) - static_cast<size_t>(ReduceOp::kAdd)];
}

AxisSet AxesOf(absl::string_view call, const Array& array, PyObject* axis) {
  if (axis == nullptr || axis == Py_Ellipsis) return array::DefaultAxes(array);
  if (axis == Py_None) return array::AllAxes(array);
  return array::NamedAxes(call, array, ToAxes(call, axis));
}

Object RunReduction(absl::string_view call, const ReductionRow& row, PyObject* value,
                    PyObject* axis, bool keepdims) {
  if (axis == nullptr) axis = Py_Ellipsis;
  const Array* array = UnwrapOrNull(value);
  if (array == nullptr) {
    return CallForIterables("reduce",
                            {NewString(row.name).get(), value, axis, NewBool(keepdims).get()});
  }
  return WrapLike(value, row.reduction(call, *array, AxesOf(call, *array, axis), keepdims));
}

void DefineReduction(PyObject* module, const ReductionRow& row) {
  if (!row.for_masks) {
    Define(module, absl::StrCat(row.name, "(value, axis=..., mode=None, keepdims=False)"),
           absl::StrCat(row.doc, kAxesDoc, kModeDoc), [&row](const Arguments& args) {
             CheckMode(args.call, args[2]);
             return RunReduction(args.call, row, args[0], args[1], args.Bool(3, false));
           });
    return;
  }
  Define(module, absl::StrCat(row.name, "(value, axis=..., keepdims=False)"),
         absl::StrCat(row.doc, kAxesDoc), [&row](const Arguments& args) {
           if (IsArray(args[0]) && Unwrap(args[0]).type().element() != Type::kBool) {
             Fail(ErrorKind::kRuntime, args.call, ": expected a mask, but got ", TypeName(args[0]),
                  ". Compare it first, as in `value != 0`.");
           }
           return RunReduction(args.call, row, args[0], args[1], args.Bool(2, false));
         });
}

Object Dot(const Arguments& args) {
  if (!IsArray(args[0]) || !IsArray(args[1])) return CallForIterables("dot", {args[0], args[1]});
  return Wrap(array::Dot(args.call, Unwrap(args[0]), Unwrap(args[1])));
}

void DefineSoftmax(PyObject* module) {
  Define(module, "logsumexp(value, axis=..., keepdims=False)",
         "Returns `log(sum(exp(value), axis))` of an array, without overflow or underflow.",
         [](const Arguments& args) {
           const Array& x = RequireArray(args.call, args[0]);
           const AxisSet axes = AxesOf(args.call, x, args[1]);
           return WrapLike(args[0], array::LogSumExp(args.call, x, axes, args.Bool(2, false)));
         });
  Define(
      module, "softmax(value, axis=...)",
      "Returns `exp(value)` over its sum along `axis`, which is as in `sum`: by default all axes "
      "of a tensor.",
      [](const Arguments& args) {
        const Array& x = RequireArray(args.call, args[0]);
        return WrapLike(args[0], array::Softmax(args.call, x, AxesOf(args.call, x, args[1])));
      });
  Define(module, "log_softmax(value, axis=...)",
         "Returns the logarithm of `softmax`, accurately also where that is near 0 or 1.",
         [](const Arguments& args) {
           const Array& x = RequireArray(args.call, args[0]);
           return WrapLike(args[0], array::LogSoftmax(args.call, x, AxesOf(args.call, x, args[1])));
         });
}

}  // namespace

void BindReductions(PyObject* module) {
  DefineSoftmax(module);
  for (const ReductionRow& row : kReductions) DefineReduction(module, row);
  Define(module, "reduce(op, value, axis=..., mode=None, keepdims=False)",
         absl::StrCat("Combines the elements of `value` by the ReduceOp `op`.", kAxesDoc, kModeDoc),
         [](const Arguments& args) {
           CheckMode(args.call, args[3]);
           return RunReduction(args.call, RowOf(args.call, ToReduceOp(args.call, args[0])), args[1],
                               args[2], args.Bool(4, false));
         });
  Define(module, "dot(arg0, arg1, /)",
         "The sum of products along the first axis of two arrays or sequences of equal length.",
         Dot);
}

Object Scan(absl::string_view call, PyObject* value, PyObject* axis,
            const array::PrefixOptions& options) {
  const array::Shape axes = ToAxes(call, axis);
  if (!IsArray(value)) {
    return CallForIterables(
        "scan", {NewString(RowOf(call, options.op).name).get(), value, NewIntTuple(axes).get(),
                 NewBool(options.exclusive).get(), NewBool(options.reverse).get()});
  }
  ArrayRef result = array::Copy(Unwrap(value));
  for (const int64_t along : axes) result = array::Scan(call, *result, along, options);
  return WrapLike(value, std::move(result));
}

Object BlockScan(absl::string_view call, PyObject* tree, int64_t block_size,
                 const array::PrefixOptions& options) {
  return MapArrays(call, tree, [&](PyObject* leaf) {
    return WrapLike(leaf, array::BlockScan(call, Unwrap(leaf), block_size, options));
  });
}

Object BlockReduce(absl::string_view call, ReduceOp op, PyObject* tree, int64_t block_size,
                   PyObject* mode) {
  CheckMode(call, mode);
  return MapArrays(call, tree, [&](PyObject* leaf) {
    return WrapLike(leaf, array::BlockReduce(call, op, Unwrap(leaf), block_size));
  });
}

Object Compress(PyObject* object) {
  const Array& mask = RequireArray("compress", object);
  if (!mask.type().is_flat() || mask.type().element() != Type::kBool) {
    Fail(ErrorKind::kRuntime, "tracejit.compress(): expected a flat mask, but got ",
         TypeName(object), ". Compare it or ravel() it first.");
  }
  const ad::Value lanes = mask.value;
  return WrapLeaf(mask.type().WithElement(Type::kUInt32), array::Compress(lanes.var()));
}

}  // namespace tracejit::python
