#include "python/ext/tensor/linear.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <set>
#include <utility>
#include <vector>

#include "ad/tape/ops.h"
#include "array/core/convert.h"
#include "array/tensor/filter.h"
#include "array/tensor/matmul.h"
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

// Each tap is a gather in one kernel.
constexpr double kLargestRadius = 1 << 15;

const Array& RequireSignal(absl::string_view call, PyObject* object) {
  const Array& source = RequireDense(call, object);
  if (!IsFloat(source.type().element())) {
    Fail(ErrorKind::kRuntime, call, ": a ", source.type().FullName(),
         " cannot be filtered. Convert it to a floating-point type first.");
  }
  return source;
}

double ToRadius(absl::string_view call, PyObject* radius) {
  if (radius == Py_None) {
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

void RefuseRadius(absl::string_view call, PyObject* radius) {
  if (radius != Py_None) {
    Fail(ErrorKind::kRuntime, call,
         ": this filter has a size of its own. Leave `filter_radius` out.");
  }
}

// The `filter` and `filter_radius` of convolve() as Float64 coefficients, with at least one axis.
Dense Taps(absl::string_view call, const ArrayType& source, PyObject* given, PyObject* radius) {
  const ArrayType& type = source.flat().WithElement(Type::kFloat64);
  const bool named = PyUnicode_Check(given);
  if (!named && PyCallable_Check(given) == 0) {
    RefuseRadius(call, radius);
    Dense taps = array::DenseOf(*Coerce(type.tensor(), given));
    const uint32_t count = taps.value.width();
    if (count == 0) Fail(ErrorKind::kRuntime, call, ": the filter has no coefficients.");
    if (taps.shape.empty()) taps.shape = {1};
    if (taps.shape.size() > 1 && count > 2 * kLargestRadius) {
      Fail(ErrorKind::kRuntime, call, ": the kernel has ", count, " coefficients, and may have ",
           2 * kLargestRadius, ". If it is separable, convolve along one axis after the other.");
    }
    return taps;
  }
  const array::Filter filter =
      named ? array::FilterNamed(call, AsString(given)) : FunctionFilter(call, given, radius);
  const double stretch = named && radius != Py_None ? ToRadius(call, radius) : 1;
  const ad::Value taps = array::SampleTaps(type.backend(), filter, stretch, /*flip=*/named);
  return {{taps.width()}, taps};
}

array::Boundary ToBoundary(absl::string_view call, PyObject* name) {
  return array::BoundaryNamed(call, name != Py_None ? AsString(name) : "zero");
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

Object Convolve(PyObject* source, PyObject* filter, PyObject* radius, PyObject* axis,
                PyObject* boundary, bool normalize, PyObject* mode) {
  constexpr absl::string_view kCall = "tracejit.convolve()";
  const Array& signal = RequireSignal(kCall, source);
  Dense dense = array::DenseOf(signal);
  const Dense taps = Taps(kCall, signal.type(), filter, radius);
  const array::Boundary outside = ToBoundary(kCall, boundary);
  CheckMode(kCall, mode);
  array::Shape axes(dense.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (axis != Py_None) axes = ToAxes(kCall, axis);
  std::vector<size_t> along;
  for (const int64_t k : axes) along.push_back(array::NormalizeAxis(kCall, k, dense.shape.size()));
  if (taps.shape.size() == 1) {
    for (const size_t k : along) dense = array::Convolve(dense, k, taps.value, outside, normalize);
  } else if (along.size() == taps.shape.size() &&
             std::set(along.begin(), along.end()).size() == along.size()) {
    dense = array::Convolve(dense, along, taps, outside, normalize);
  } else {
    Fail(ErrorKind::kRuntime, kCall, ": a kernel of shape ", array::ShapeText(taps.shape),
         " cannot apply along the axes ", array::ShapeText(axes), ". Name ", taps.shape.size(),
         " different ones with `axis`.");
  }
  return WrapLike(source, array::MakeDense(signal.type(), std::move(dense)));
}

Object Resample(PyObject* source, PyObject* shape, PyObject* filter, PyObject* radius,
                PyObject* boundary, PyObject* mode) {
  constexpr absl::string_view kCall = "tracejit.resample()";
  const Array& signal = RequireSignal(kCall, source);
  Dense dense = array::DenseOf(signal);
  const array::Shape sizes = ToAxes(kCall, shape);
  if (sizes.size() != dense.shape.size()) {
    Fail(ErrorKind::kRuntime, kCall, ": the shape ", array::ShapeText(dense.shape),
         " cannot become ", array::ShapeText(sizes), ". Give one size for each axis.");
  }
  const bool named = filter == Py_None || PyUnicode_Check(filter);
  if (named) RefuseRadius(kCall, radius);
  const array::Filter weights =
      named ? array::FilterNamed(kCall, filter != Py_None ? AsString(filter) : "cubic")
            : FunctionFilter(kCall, filter, radius);
  const array::Boundary outside = ToBoundary(kCall, boundary);
  CheckMode(kCall, mode);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == dense.shape[axis]) continue;
    dense = array::Resample(kCall, dense, axis, sizes[axis], weights, outside);
  }
  return WrapLike(source, array::MakeDense(signal.type(), std::move(dense)));
}

}  // namespace tracejit::python
