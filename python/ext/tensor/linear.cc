#include "python/ext/tensor/linear.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "ad/tape/ops.h"
#include "array/core/convert.h"
#include "array/tensor/filter.h"
#include "array/tensor/matmul.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/function.h"
#include "python/ext/tensor/arguments.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayRef;
using array::ArrayType;
using array::Dense;

// Each tap is a gather in one kernel.
constexpr double kLargestRadius = 1 << 15;

const Array& RequireSignal(const Arguments& args) {
  const Array& source = RequireDense(args.call, args[0]);
  if (!IsFloat(source.type().element())) {
    Fail(ErrorKind::kRuntime, args.call, ": a ", source.type().FullName(),
         " cannot be filtered. Convert it to a floating-point type first.");
  }
  return source;
}

double ToRadius(absl::string_view call, PyObject* radius) {
  if (radius == nullptr || radius == Py_None) {
    Fail(ErrorKind::kRuntime, call, ": a filter that is a function needs a `filter_radius`.");
  }
  const double value = AsDouble(radius);
  if (std::isnan(value) || value <= 0 || value > kLargestRadius) {
    Fail(ErrorKind::kRuntime, call, ": `filter_radius` is ", value,
         ", and must be above 0 and at most ", kLargestRadius, ".");
  }
  return value;
}

array::Filter FunctionFilter(absl::string_view call, PyObject* function, PyObject* radius) {
  return {[function](double x) { return AsDouble(Call(function, {NewFloat(x).get()}).get()); },
          ToRadius(call, radius)};
}

void RefuseRadius(const Arguments& args, size_t position) {
  if (args.Given(position)) {
    Fail(ErrorKind::kRuntime, args.call,
         ": this filter has a size of its own. Leave `filter_radius` out.");
  }
}

// The `filter` and `filter_radius` of convolve() as Float64 coefficients.
ad::Value Taps(const Arguments& args, const ArrayType& source) {
  const ArrayType& type = source.flat().WithElement(Type::kFloat64);
  const bool named = PyUnicode_Check(args[1]);
  if (!named && PyCallable_Check(args[1]) == 0) {
    RefuseRadius(args, 2);
    ad::Value taps = CoerceValue(type, args[1]);
    if (taps.width() == 0)
      Fail(ErrorKind::kRuntime, args.call, ": the filter has no coefficients.");
    return taps;
  }
  const array::Filter filter = named ? array::FilterNamed(args.call, AsString(args[1]))
                                     : FunctionFilter(args.call, args[1], args[2]);
  const double stretch = named && args.Given(2) ? ToRadius(args.call, args[2]) : 1;
  return array::SampleTaps(type.backend(), filter, stretch, /*flip=*/named);
}

array::Boundary ToBoundary(const Arguments& args, size_t position) {
  return array::BoundaryNamed(args.call, args.Given(position) ? AsString(args[position]) : "zero");
}

Object Convolve(const Arguments& args) {
  const Array& source = RequireSignal(args);
  Dense dense = array::DenseOf(source);
  const ad::Value taps = Taps(args, source.type());
  const array::Boundary boundary = ToBoundary(args, 4);
  const bool normalize = args.Bool(5, false);
  CheckMode(args.call, args[6]);
  array::Shape axes(dense.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (args.Given(3)) axes = ToAxes(args.call, args[3]);
  for (const int64_t axis : axes) {
    dense = array::Convolve(dense, array::NormalizeAxis(args.call, axis, dense.shape.size()), taps,
                            boundary, normalize);
  }
  return WrapLike(args[0], array::MakeDense(source.type(), std::move(dense)));
}

Object Resample(const Arguments& args) {
  const Array& source = RequireSignal(args);
  Dense dense = array::DenseOf(source);
  const array::Shape shape = ToAxes(args.call, args[1]);
  if (shape.size() != dense.shape.size()) {
    Fail(ErrorKind::kRuntime, args.call, ": the shape ", array::ShapeText(dense.shape),
         " cannot become ", array::ShapeText(shape), ". Give one size for each axis.");
  }
  const bool named = !args.Given(2) || PyUnicode_Check(args[2]);
  if (named) RefuseRadius(args, 3);
  const array::Filter filter =
      named ? array::FilterNamed(args.call, args.Given(2) ? AsString(args[2]) : "cubic")
            : FunctionFilter(args.call, args[2], args[3]);
  const array::Boundary boundary = ToBoundary(args, 4);
  CheckMode(args.call, args[5]);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == dense.shape[axis]) continue;
    dense = array::Resample(args.call, dense, axis, shape[axis], filter, boundary);
  }
  return WrapLike(args[0], array::MakeDense(source.type(), std::move(dense)));
}

}  // namespace

Object TensorMatmul(PyObject* a, PyObject* b, bool transpose_a, bool transpose_b) {
  constexpr absl::string_view kCall = "tracejit.matmul()";
  if (IsNumber(a) || IsNumber(b)) return Own(PyNumber_Multiply(a, b));
  const ArrayType& type = CommonType(kCall, {a, b}).tensor();
  const Dense left = array::DenseOf(*Coerce(type, a));
  const Dense right = array::DenseOf(*Coerce(type, b));
  return WrapLike(a, array::MakeDense(
                         type, array::MatrixProduct(kCall, left, right, transpose_a, transpose_b)));
}

void BindLinearOperations(PyObject* module) {
  Define(module, "_tensor_matmul(a, b, transpose_a, transpose_b, /)",
         "matmul() where either operand is a tensor.", [](const Arguments& args) {
           return TensorMatmul(args[0], args[1], AsBool(args[2]), AsBool(args[3]));
         });
  Define(
      module,
      "convolve(source, filter, filter_radius=None, *, axis=None, boundary='zero', "
      "normalize=False, mode=None)",
      R"(Convolves a tensor or a flat array with a 1D filter, along `axis` or else along each axis.

The result has the shape of `source`, and is centred as by NumPy's mode 'same'. `filter` is one of:

- a sequence or a flat array of coefficients, which may be differentiable;
- a function, which is sampled at the integers from `-filter_radius` to `filter_radius`;
- the name of one of resample()'s filters, stretched by the factor `filter_radius`.

`boundary` says what lies before `a b c d`, and likewise after it: 'zero' (0 0 0), 'nearest'
(a a a), 'wrap' (b c d), 'reflect' (c b a) or 'mirror' (d c b). With `normalize`, each output is
divided by the sum of the coefficients that met an element. `mode` changes nothing.)",
      Convolve);
  Define(module,
         "resample(source, shape, filter='cubic', filter_radius=None, boundary='zero', mode=None)",
         R"(Scales a tensor or a flat array to `shape`, one axis after the other, as an image is.

`filter` is 'box', 'linear', 'hamming', 'cubic', 'lanczos' or 'gaussian', or a function of the
offset in samples, which is used up to `filter_radius`. It is widened for an axis that shrinks, and
the weights of each output sum to one. See convolve() for `boundary`. `mode` changes nothing.)",
         Resample);
}

}  // namespace tracejit::python
