#include "python/ext/autodiff/transforms.h"

#include <cstddef>
#include <vector>

#include "ad/sweep/transform.h"
#include "array/core/array.h"
#include "array/core/elementwise.h"
#include "array/core/gradient.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayType;
using Values = std::vector<ad::Value>;

bool HasDerivative(const Array& array) { return array::HasDerivative(array.type()); }

Values ValuesOf(absl::string_view call, PyObject* tree) {
  Values values;
  VisitSlots(call, tree, [&](Array& slot) {
    if (HasDerivative(slot)) values.push_back(slot.value);
  });
  return values;
}

// One seed for each of ValuesOf(tree). None stands for zeros.
Values SeedsFor(absl::string_view call, PyObject* tree, PyObject* seeds) {
  Values values;
  const auto collect = [&](Leaves leaves) {
    const Array* array = UnwrapOrNull(leaves[0]);
    if (array == nullptr || !HasDerivative(*array)) return;
    if (leaves[1] == Py_None) {
      array::ForEachLeaf(*array, [&](const Array&) { values.emplace_back(); });
      return;
    }
    const array::ArrayRef seed = Coerce(array->type(), leaves[1]);
    const array::ArrayRef fitted =
        array::Zip(call, array->type(), {array, seed.get()}, [&](absl::Span<const ad::Value> pair) {
          if (pair[1].free_width() != pair[0].free_width() && pair[1].free_width() != 1) {
            Fail(ErrorKind::kValue, call, ": a direction of width ", pair[1].free_width(),
                 " does not fit an array of width ", pair[0].free_width(), ".");
          }
          values.push_back(pair[1]);
          return pair[0];
        });
    if (fitted->shape != array->shape || fitted->size() != array->size()) {
      Fail(ErrorKind::kValue, call, ": a direction of shape ", array::ShapeText(ShapeOf(*seed)),
           " does not fit an array of shape ", array::ShapeText(ShapeOf(*array)), ".");
    }
  };
  VisitZipped(call, {tree, seeds}, collect, /*broadcast=*/true);
  return values;
}

// A tree like `like` that holds `derivatives`, and zeros where there can be none.
Object Arrange(absl::string_view call, PyObject* like, const Values& derivatives) {
  size_t next = 0;
  return MapZipped(call, {like}, [&](Leaves leaves) {
    const Array* array = UnwrapOrNull(leaves[0]);
    if (array == nullptr) return PyFloat_Check(leaves[0]) != 0 ? NewFloat(0) : None();
    return WrapLike(leaves[0], array::MapLeaves(*array, array->type(), [&](Array& leaf) {
                      return HasDerivative(leaf) ? derivatives.at(next++)
                                                 : ad::Value(trace::ZerosLike(leaf.value.var()));
                    }));
  });
}

// Refuses floats that can have no derivative, whichever library's they are. Foreign integers may
// come along as data, but are taken for a mistake if there is nothing else to differentiate by.
void CheckDifferentiable(absl::string_view call, PyObject* tree) {
  const bool has_input = !ValuesOf(call, tree).empty();
  VisitZipped(call, {tree}, [&](Leaves leaves) {
    const ArrayType* type = TryCommonType(call, leaves);
    if (type == nullptr || (IsArray(leaves[0]) && array::HasDerivative(*type))) return;
    if (IsFloat(type->element()) || !(has_input || IsArray(leaves[0]) || IsNumber(leaves[0]))) {
      Fail(
          ErrorKind::kType, call, ": a ",
          IsArray(leaves[0]) ? type->FullName() : TypeName(leaves[0]),
          " cannot be differentiated by. Convert it to a type of an `.ad` module, such as Float or "
          "TensorXf, or let the function capture it as a constant.");
    }
  });
}

}  // namespace

Object Watch(absl::string_view call, PyObject* tree) {
  CheckDifferentiable(call, tree);
  return MapZipped(call, {tree}, [&](Leaves leaves) {
    const Array* array = UnwrapOrNull(leaves[0]);
    if (array == nullptr) return Borrow(leaves[0]);
    return WrapLike(leaves[0], array::MapLeaves(*array, array->type(),
                                                [](Array& leaf) { return ad::Watch(leaf.value); }));
  });
}

bool HasOuterDerivative(PyObject* watched, PyObject* outputs) {
  constexpr absl::string_view kCall = "tracejit.has_outer_derivative()";
  return ad::HasOuterDerivative(ValuesOf(kCall, outputs), ValuesOf(kCall, watched));
}

Object Pushforward(absl::string_view call, PyObject* watched, PyObject* outputs,
                   PyObject* tangents) {
  return Arrange(call, outputs,
                 ad::Pushforward(ValuesOf(call, watched), ValuesOf(call, outputs),
                                 SeedsFor(call, watched, tangents)));
}

Object Pullback(absl::string_view call, PyObject* watched, PyObject* outputs,
                PyObject* cotangents) {
  return Arrange(call, watched,
                 ad::Pullback(ValuesOf(call, watched), ValuesOf(call, outputs),
                              SeedsFor(call, outputs, cotangents)));
}

}  // namespace tracejit::python
