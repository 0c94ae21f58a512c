#include "array/tensor/reduce.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "ad/rules/reduce.h"
#include "ad/tape/ops.h"
#include "array/core/convert.h"
#include "array/core/elementwise.h"
#include "array/tensor/components.h"
#include "ir/base/error.h"
#include "ir/base/routine.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"
#include "ir/trace/fast_math.h"

namespace tracejit::array {
namespace {

bool Has(AxisSet axes, size_t axis) { return ((axes >> axis) & 1) != 0; }

size_t RankOf(const Array& array) {
  return array.type().is_tensor() ? array.shape.size() : array.type().depth();
}

ad::Value IdentityOf(ReduceOp op, BackendId backend, Type type, uint32_t width) {
  return trace::Literal(backend, type, Identity(op, type), width);
}

ArrayRef ReduceTensor(ReduceOp op, const Array& tensor, AxisSet axes, bool keepdims) {
  Shape shape;
  // Neighbouring axes that are all reduced, or all kept, act as one.
  Shape runs;
  AxisSet reduced_runs = 0;
  ad::Value value = DenseOf(tensor).value;
  const bool empty = value.width() == 0;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const int64_t size = tensor.shape[axis];
    const bool reduced = Has(axes, axis);
    if (!reduced || keepdims) shape.push_back(reduced ? 1 : size);
    if (size == 1 || empty) continue;
    if (!runs.empty() && Has(reduced_runs, runs.size() - 1) == reduced) {
      runs.back() *= size;
    } else {
      reduced_runs |= static_cast<AxisSet>(reduced) << runs.size();
      runs.push_back(size);
    }
  }
  const ArrayType& type = tensor.type();
  if (empty && ElementCount(shape) != 0) {
    // By way of one lane, so that the result stays on the tape.
    value = ad::Broadcast(ad::Reduce(op, value), ElementCount(shape));
  }
  if (type.element() == Type::kFloat16 && std::popcount(reduced_runs) > 1) {
    value = ad::Cast(value, Type::kFloat32);
  }
  for (size_t run = runs.size(); run-- > 0;) {
    if (!Has(reduced_runs, run)) continue;
    value = ReduceAxis(op, value, AxisSplit(runs, run));
    runs[run] = 1;
  }
  return MakeTensor(type, std::move(shape), ad::Cast(value, type.element()));
}

// The type that is left when the levels among `axes` go.
const ArrayType& WithoutLevels(const Array& array, AxisSet axes) {
  const ArrayType& type = array.type();
  absl::InlinedVector<int, kMaxNesting> dims;
  for (size_t level = 0; level < type.dims().size(); ++level) {
    if (!Has(axes, level)) dims.push_back(type.dims()[level]);
  }
  if (dims.size() == type.dims().size()) return type;
  return dims.empty() ? type.leaf() : type.WithShape(Kind::kVector, dims);
}

// Among the components of a vector, the extremes skip NaN: a ray-box test meets 0 * inf on the axes
// along which the ray does not move.
Op ComponentOp(ReduceOp op, Type type) {
  if (IsFloat(type) && op == ReduceOp::kMin) return Op::kFMin;
  if (IsFloat(type) && op == ReduceOp::kMax) return Op::kFMax;
  return CombiningOp(op);
}

// The same for the scalar backend's dynamic vector, whose components are the lanes of `value`.
ad::Value ReduceComponents(ReduceOp op, const ad::Value& value) {
  if (ComponentOp(op, value.type()) == CombiningOp(op) || value.width() == 0)
    return ad::Reduce(op, value);
  const ad::Value is_number = ad::Equal(value, value);
  const ad::Value skipped = ad::Select(ad::Reduce(ReduceOp::kOr, is_number),
                                       IdentityOf(op, value.backend(), value.type(), 1), value);
  return ad::Reduce(op, ad::Select(is_number, value, skipped));
}

ArrayRef ReduceNested(ReduceOp op, const Array& array, AxisSet axes) {
  const ArrayType& type = array.type();
  if (op == ReduceOp::kAdd && type.element() == Type::kFloat16) {
    return WithElement(*ReduceNested(op, *WithElement(array, Type::kFloat32), axes),
                       type.element());
  }
  const Shape levels = LevelsOf(array);
  const Components components = ComponentsOf(array);
  Shape kept;
  for (size_t level = 0; level < levels.size(); ++level) {
    if (!Has(axes, level)) kept.push_back(levels[level]);
  }
  Components totals(ElementCount(kept));
  uint32_t width = 1;
  for (size_t i = 0; i < components.size(); ++i) {
    size_t target = 0;
    size_t stride = 1;
    for (size_t level = levels.size(), rest = i; level-- > 0; rest /= levels[level]) {
      if (Has(axes, level)) continue;
      target += rest % levels[level] * stride;
      stride *= levels[level];
    }
    ad::Value& total = totals[target];
    total = total ? ad::Apply(ComponentOp(op, type.element()), total, components[i])
                  : ConvertValue(components[i], type);
    if (components[i].free_width() != 1) width = components[i].free_width();
  }
  const ArrayType& result = WithoutLevels(array, axes);
  // The scalar backend's dynamic vector is a flat array, and what it reduces to is a number.
  const bool lanes = Has(axes, levels.size()) && type.leaf().is_flat();
  const bool number = lanes && !type.is_jit() && result.is_flat();
  return FromComponents(number ? ArrayType::Number(type.element()) : result, kept, [&](size_t i) {
    if (!totals[i]) return IdentityOf(op, type.backend(), type.element(), 1);
    if (!lanes) return totals[i];
    const bool is_narrow = totals[i].free_width() == 1;
    const ad::Value full = is_narrow ? ad::Broadcast(totals[i], Extent::Free(width)) : totals[i];
    return type.is_jit() ? ad::Reduce(op, full) : ReduceComponents(op, full);
  });
}

ArrayRef SumOfProducts(absl::string_view call, const Array& a, const Array& b) {
  return Reduce(call, ReduceOp::kAdd, *Apply(Op::kMul, a, b), 1);
}

// An entry of a nested array, or a lane of a flat one.
ArrayRef EntryOf(const Array& array, size_t i) {
  const ArrayType& type = array.type();
  if (type.is_nested()) return array.entries[i];
  return FromComponents(type.is_jit() ? type : ArrayType::Number(type.element()), {}, [&](size_t) {
    return Read(array.value, {.offset = static_cast<int64_t>(i)});
  });
}

}  // namespace

AxisSet AllAxes(const Array& array) { return (AxisSet{1} << RankOf(array)) - 1; }

AxisSet DefaultAxes(const Array& array) { return array.type().is_tensor() ? AllAxes(array) : 1; }

AxisSet NamedAxes(absl::string_view call, const Array& array, absl::Span<const int64_t> axes) {
  const size_t rank = RankOf(array);
  AxisSet set = 0;
  // As in NumPy, rank 0 allows the axes 0 and -1.
  for (const int64_t axis : axes) {
    set |= AxisSet{1} << NormalizeAxis(call, axis, std::max<size_t>(rank, 1));
  }
  return set & AllAxes(array);
}

void CheckReducible(absl::string_view call, ReduceOp op, const ArrayType& type) {
  if (op == ReduceOp::kNone) {
    Fail(ErrorKind::kRuntime, call,
         ": ReduceOp.Identity combines nothing. Use Add, Mul, Min, Max, And or Or.");
  }
  const OpInfo& info = Info(CombiningOp(op));
  if (!IsIn(type.element(), info.types)) {
    Fail(ErrorKind::kRuntime, call, ": the elements of ", type.FullName(),
         " cannot be combined by '", info.name, "'. Convert them to ",
         info.types == kNumbers ? "numbers" : "integers or masks", " first.");
  }
}

ad::Value ReduceAxis(ReduceOp op, const ad::Value& value, const AxisSplit& split) {
  if (split.length == 1) return value;
  if (split.outer == 1 && split.inner == 1) return ad::Reduce(op, value);
  return ad::RunRoutine({.kind = Routine::Kind::kReduce,
                         .type = value.type(),
                         .op = op,
                         .outer = split.outer,
                         .length = split.length,
                         .inner = split.inner},
                        {value});
}

ArrayRef Reduce(absl::string_view call, ReduceOp op, const Array& array, AxisSet axes,
                bool keepdims) {
  const ArrayType& type = array.type();
  CheckReducible(call, op, type);
  if (type.is_tensor()) return ReduceTensor(op, array, axes, keepdims);
  if (type.is_flat() && type.is_jit() && axes == 1) {
    return MakeLeaf(type, ad::Reduce(op, array.value));
  }
  if (keepdims && WithoutLevels(array, axes) != type) {
    Fail(ErrorKind::kRuntime, call, ": keepdims=True cannot shrink a level of ", type.FullName(),
         " to size 1. Leave it out, or convert the array to a tensor.");
  }
  return ReduceNested(op, array, axes);
}

ArrayRef Mean(absl::string_view call, const Array& array, AxisSet axes, bool keepdims) {
  const Type element = array.type().element();
  if (!IsFloat(element)) {
    if (!array.type().is_jit() && !array.type().is_tensor()) {
      return Mean(call, *WithElement(array, Type::kFloat64), axes, keepdims);
    }
    Fail(ErrorKind::kType, call, ": ", array.type().FullName(),
         " cannot hold a mean. Convert it to a floating-point type first.");
  }
  if (element == Type::kFloat16) {
    return WithElement(*Mean(call, *WithElement(array, Type::kFloat32), axes, keepdims), element);
  }
  const trace::ExactRounding exact(array.type().backend());
  if (trace_state.observer != nullptr && array.type().is_flat() && array.type().is_jit() &&
      axes == 1) {
    // A replay may change the number of lanes.
    const Var lanes =
        trace::WidthArgument(array.type().backend(), Extent::Free(array.value.free_width()));
    return MakeLeaf(array.type(),
                    ad::Reduce(ReduceOp::kAdd, array.value) / ad::Cast(lanes, element));
  }
  const bool keeps_lanes = array.type().is_nested() && !Has(axes, array.type().dims().size());
  const Shape shape = keeps_lanes ? LevelsOf(array) : ShapeOf(array);
  double count = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (Has(axes, axis)) count *= static_cast<double>(shape[axis]);
  }
  const ArrayRef sum = Reduce(call, ReduceOp::kAdd, array, axes, keepdims);
  return MapLeaves(*sum, sum->type(), [&](Array& leaf) { return leaf.value / count; });
}

ArrayRef SquaredNorm(absl::string_view call, const Array& array, AxisSet axes, bool keepdims) {
  if (array.type().is_nested() && axes == 1 && !keepdims) return Dot(call, array, array);
  CheckReducible(call, ReduceOp::kAdd, array.type());
  return Reduce(call, ReduceOp::kAdd, *Apply(Op::kMul, array, array), axes, keepdims);
}

ArrayRef Count(absl::string_view call, const Array& mask, AxisSet axes, bool keepdims) {
  return Reduce(call, ReduceOp::kAdd, *WithElement(mask, Type::kUInt32), axes, keepdims);
}

ArrayRef Dot(absl::string_view call, const Array& a, const Array& b) {
  if (a.type().element() == Type::kFloat16 && b.type().element() == Type::kFloat16) {
    return WithElement(*Dot(call, *WithElement(a, Type::kFloat32), *WithElement(b, Type::kFloat32)),
                       Type::kFloat16);
  }
  if (a.type().is_flat() && b.type().is_flat()) {
    const ArrayType& type = Promote(call, a.type(), b.type()).flat();
    return SumOfProducts(call, *Coerce(a, type), *Coerce(b, type));
  }
  const size_t length = Length(a);
  if (length != Length(b)) {
    Fail(ErrorKind::kRuntime, call, ": the operands have ", length, " and ", Length(b),
         " entries. Their lengths must be equal.");
  }
  if (a.type().is_tensor() || b.type().is_tensor() || length == 0) return SumOfProducts(call, a, b);
  ArrayRef sum = Apply(Op::kMul, *EntryOf(a, 0), *EntryOf(b, 0));
  for (size_t i = 1; i < length; ++i) {
    const ArrayRef left = EntryOf(a, i);
    const ArrayRef right = EntryOf(b, i);
    sum = IsFloat(sum->type().element()) ? Apply(Op::kFma, *left, *right, *sum)
                                         : Apply(Op::kAdd, *Apply(Op::kMul, *left, *right), *sum);
  }
  return sum;
}

ArrayRef NoneTrue(absl::string_view call, const Array& mask, AxisSet axes, bool keepdims) {
  return Apply(Op::kNot, *Reduce(call, ReduceOp::kOr, mask, axes, keepdims));
}

}  // namespace tracejit::array
