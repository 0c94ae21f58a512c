#include "python/ext/autodiff/seeds.h"

#include <cstddef>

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
using Values = std::vector<ad::Value>;

bool HasDerivative(const Array& array) { return array::HasDerivative(array.type()); }

}  // namespace

Values DifferentiableValues(absl::string_view call, PyObject* tree) {
  Values values;
  VisitSlots(call, tree, [&](Array& slot) {
    if (HasDerivative(slot)) values.push_back(slot.value);
  });
  return values;
}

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

Object ArrangeDerivatives(absl::string_view call, PyObject* like, const Values& derivatives) {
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

}  // namespace tracejit::python
