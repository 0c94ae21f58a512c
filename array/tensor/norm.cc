// A vector in each lane is scaled by its largest component (ad/rules/length.h). Along lanes or the
// axes of a tensor that would take a second pass. So squares are summed in a wider type, or else at
// three scales at once, of which one is in range (Blue, 1978).

#include "array/tensor/norm.h"

#include <cstddef>
#include <limits>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ad/rules/length.h"
#include "ad/tape/ops.h"
#include "array/core/convert.h"
#include "array/core/elementwise.h"

namespace tracejit::array {
namespace {

using ad::Value;
using Values = absl::Span<const Value>;

// A Float64 sum of squares outside [1 / kLimit, kLimit] gives way to one of elements that were
// multiplied or divided by kScale.
constexpr double kLimit = 0x1p900;
constexpr double kScale = 0x1p600;

bool IsScalarOfIntegers(const ArrayType& type) {
  return !type.is_jit() && !type.is_tensor() && IsInteger(type.element());
}

bool HasFloatEntries(const Array& array) {
  return array.type().is_nested() && array.size() != 0 && IsFloat(array.type().element());
}

// With the derivative zero at zero.
Value Root(const Value& squares) {
  const Value zero = ad::Like(squares, 0);
  return ad::Select(ad::Equal(squares, zero), zero, ad::Apply(Op::kSqrt, squares));
}

ArrayRef Widened(const Array& array) {
  const Type element = array.type().element();
  return WithElement(array, !IsFloat(element)           ? element
                            : element == Type::kFloat16 ? Type::kFloat32
                                                        : Type::kFloat64);
}

// The norm in the elements that Widened gives.
ArrayRef WideNorm(absl::string_view call, const Array& array, AxisSet axes, bool keepdims) {
  const ArrayRef squares = SquaredNorm(call, *Widened(array), axes, keepdims);
  const ArrayType& type = squares->type();
  if (array.type().element() != Type::kFloat64)
    return MapLeaves(*squares, type, [](Array& leaf) { return Root(leaf.value); });

  const auto squares_times = [&](double factor) {
    const auto scale = [&](Array& leaf) { return leaf.value * factor; };
    return SquaredNorm(call, *MapLeaves(array, array.type(), scale), axes, keepdims);
  };
  const ArrayRef raised = squares_times(kScale);
  const ArrayRef lowered = squares_times(1 / kScale);
  return Zip(call, type, {squares.get(), raised.get(), lowered.get()}, [](Values sums) {
    const Value is_small = sums[0] < 1 / kLimit;
    const Value is_large = sums[0] > kLimit;
    const Value root = Root(ad::Select(is_small, sums[1], ad::Select(is_large, sums[2], sums[0])));
    const Value unit = ad::Select(is_large, ad::Like(root, kScale), ad::Like(root, 1));
    return root * ad::Select(is_small, ad::Like(root, 1 / kScale), unit);
  });
}

}  // namespace

ArrayRef Norm(absl::string_view call, const Array& array, AxisSet axes, bool keepdims) {
  const ArrayType& type = array.type();
  if (IsScalarOfIntegers(type))
    return Norm(call, *WithElement(array, Type::kFloat64), axes, keepdims);
  if (!HasFloatEntries(array) || axes != 1 || keepdims)
    return WithElement(*WideNorm(call, array, axes, keepdims), type.element());
  absl::InlinedVector<const Array*, 4> entries;
  for (const ArrayRef& entry : array.entries) entries.push_back(entry.get());
  return Zip(call, type.child(), entries, [](Values x) { return ad::Length(x); });
}

ArrayRef Normalize(absl::string_view call, const Array& array) {
  const ArrayType& type = array.type();
  if (IsScalarOfIntegers(type)) return Normalize(call, *WithElement(array, Type::kFloat32));
  if (HasFloatEntries(array) && type.child().is_leaf()) {
    absl::InlinedVector<Value, 4> components;
    for (const ArrayRef& entry : array.entries) components.push_back(entry->value);
    std::vector<Value> unit = ad::Direction(components);
    return Generate(type, unit.size(),
                    [&](size_t i) { return MakeLeaf(type.child(), std::move(unit[i])); });
  }
  const ArrayRef norm = WideNorm(call, array, DefaultAxes(array), /*keepdims=*/false);
  return WithElement(*Apply(Op::kDiv, *Widened(array), *norm), type.element());
}

ArrayRef Hypot(const Array& a, const Array& b) {
  return Zip("hypot", a.type(), {&a, &b}, [](Values x) {
    // As in C, an infinity wins over a NaN.
    const Value infinity = ad::Like(x[0], std::numeric_limits<double>::infinity());
    const Value first = ad::Equal(ad::Apply(Op::kAbs, x[0].var()), infinity);
    const Value second = ad::Equal(ad::Apply(Op::kAbs, x[1].var()), infinity);
    return ad::Select(first | second, infinity, ad::Length(x));
  });
}

}  // namespace tracejit::array
