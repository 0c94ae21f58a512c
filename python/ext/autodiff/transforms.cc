#include "python/ext/autodiff/transforms.h"

#include "ad/sweep/transform.h"
#include "array/core/array.h"
#include "array/core/gradient.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/autodiff/seeds.h"
#include "python/ext/coerce.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayType;

// Refuses floats that can have no derivative, whichever library's they are. Foreign integers may
// come along as data, but are taken for a mistake if there is nothing else to differentiate by.
void CheckDifferentiable(absl::string_view call, PyObject* tree) {
  const bool has_input = !DifferentiableValues(call, tree).empty();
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
  return ad::HasOuterDerivative(DifferentiableValues(kCall, outputs),
                                DifferentiableValues(kCall, watched));
}

Object Pushforward(absl::string_view call, PyObject* watched, PyObject* outputs,
                   PyObject* tangents) {
  return ArrangeDerivatives(
      call, outputs,
      ad::Pushforward(DifferentiableValues(call, watched), DifferentiableValues(call, outputs),
                      SeedsFor(call, watched, tangents)));
}

Object Pullback(absl::string_view call, PyObject* watched, PyObject* outputs,
                PyObject* cotangents) {
  return ArrangeDerivatives(
      call, watched,
      ad::Pullback(DifferentiableValues(call, watched), DifferentiableValues(call, outputs),
                   SeedsFor(call, outputs, cotangents)));
}

}  // namespace tracejit::python
