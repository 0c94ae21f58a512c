#include "array/tensor/softmax.h"

#include <cstddef>
#include <limits>

#include "absl/functional/function_ref.h"
#include "ad/tape/ops.h"
#include "array/core/convert.h"
#include "array/core/elementwise.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/trace/fast_math.h"

namespace tracejit::array {
namespace {

using ad::Value;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Type ResultElement(const Array& array) {
  return IsFloat(array.type().element()) ? array.type().element() : Type::kFloat32;
}

ArrayRef InWorkingType(absl::string_view call, const Array& array) {
  const ArrayType& type = array.type();
  if (type.is_special()) {
    Fail(ErrorKind::kType, CallText(call), ": a ", type.name(),
         " is no array of real numbers. Pass its `array` instead.");
  }
  return WithElement(array, type.element() == Type::kFloat64 ? Type::kFloat64 : Type::kFloat32);
}

ArrayRef Map(const Array& array, absl::FunctionRef<Value(const Value&)> function) {
  return MapLeaves(array, array.type(), [&](Array& leaf) { return function(leaf.value); });
}

// Gives a reduction of `like` its lost levels back. Lanes and a tensor's kept axes broadcast.
ArrayRef Restore(const ArrayRef& reduced, const Array& like, AxisSet axes) {
  if (!like.type().is_nested()) return reduced;
  return Generate(like.type(), like.size(), [&](size_t i) {
    const ArrayRef& part = (axes & 1) != 0 ? reduced : reduced->entries[i];
    return Convert(*Restore(part, like[i], axes >> 1), like.type().child());
  });
}

// An array less its maximum, which is a constant: no result depends on it.
struct Shifted {
  Shifted(absl::string_view call, const Array& array, AxisSet axes)
      : exact(array.type().backend()), call(call), axes(axes) {
    const ArrayRef x = InWorkingType(call, array);
    const ArrayRef fixed = Map(*x, [](const Value& each) { return each.var(); });
    shift = Map(*Reduced(ReduceOp::kMax, *fixed), [](const Value& largest) {
      return ad::Select(ad::Apply(Op::kAbs, largest) < kInfinity, largest, ad::Like(largest, 0));
    });
    value = Apply(Op::kSub, *x, *Restore(shift, *x, axes));
  }

  ArrayRef Reduced(ReduceOp op, const Array& array) const {
    return Reduce(call, op, array, axes, /*keepdims=*/array.type().is_tensor());
  }

  // The ones of the largest terms are counted apart, where they cannot swallow the others.
  ArrayRef LogOfSum() const {
    const auto one = [](const Value& x) { return ad::Cast(ad::Equal(x, 0), x.type()); };
    const auto rest = [&](const Value& x) { return ad::Apply(Op::kExp, x) - one(x); };
    const ArrayRef ties = Map(*Reduced(ReduceOp::kAdd, *Map(*value, one)),
                              [](const Value& count) { return count - 1; });
    return Apply(Op::kLog1p, *Apply(Op::kAdd, *Reduced(ReduceOp::kAdd, *Map(*value, rest)), *ties));
  }

  trace::ExactRounding exact;  // The largest entry must become zero, and the least stay accurate.
  absl::string_view call;
  AxisSet axes;
  ArrayRef shift;
  ArrayRef value;
};

}  // namespace

ArrayRef LogSumExp(absl::string_view call, const Array& array, AxisSet axes, bool keepdims) {
  const Shifted x(call, array, axes);
  // Reduce alone knows where it can keep axes.
  if (keepdims && !array.type().is_tensor()) Reduce(call, ReduceOp::kAdd, *x.value, axes, true);
  const ArrayRef result = Apply(Op::kAdd, *x.shift, *x.LogOfSum());
  if (array.type().is_tensor() && !keepdims) {
    result->shape.clear();
    for (size_t axis = 0; axis < array.shape.size(); ++axis) {
      if ((axes >> axis & 1) == 0) result->shape.push_back(array.shape[axis]);
    }
  }
  return WithElement(*result, ResultElement(array));
}

ArrayRef Softmax(absl::string_view call, const Array& array, AxisSet axes) {
  const Shifted x(call, array, axes);
  const ArrayRef terms = Apply(Op::kExp, *x.value);
  const ArrayRef sum = Restore(x.Reduced(ReduceOp::kAdd, *terms), *terms, axes);
  return WithElement(*Apply(Op::kDiv, *terms, *sum), ResultElement(array));
}

ArrayRef LogSoftmax(absl::string_view call, const Array& array, AxisSet axes) {
  const Shifted x(call, array, axes);
  return WithElement(*Apply(Op::kSub, *x.value, *Restore(x.LogOfSum(), *x.value, axes)),
                     ResultElement(array));
}

}  // namespace tracejit::array
