#include "array/tensor/shift.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>
#include <vector>

#include "ad/rules/memory.h"
#include "ad/tape/ops.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/formula_cache.h"

namespace tracejit::array {
namespace {

using ad::Value;

// For each lane of an array of `shape`, its coordinate along `axis`.
Value Coordinate(BackendId backend, const Shape& shape, size_t axis) {
  const AxisSplit split(shape, axis);
  if (split.length == 1) return IndexLiteral(backend, 0);
  const Value lane = trace::Lanes(backend, ElementCount(shape));
  const Value row = split.inner == 1 ? lane : lane / split.inner;
  return split.outer == 1 ? row : row % split.length;
}

// `(coordinate + offset) % period`, for an `offset` below `period` and a coordinate below `size`.
Value Wrapped(const Value& coordinate, const Value& offset, int64_t period, int64_t size) {
  const Type type = size + period > kMaxWidth ? Type::kUInt64 : Type::kUInt32;
  return (ad::Cast(coordinate, type) + ad::Cast(offset, type)) % static_cast<double>(period);
}

// The element of an axis of `length` that stands at `coordinate` once it has been extended.
Value Source(Boundary boundary, const Value& coordinate, const Margins& margins, int64_t length) {
  const auto before = static_cast<double>(margins.before);
  if (boundary == Boundary::kZero) return coordinate - before;
  if (length == 1) return ad::Like(coordinate, 0);
  if (boundary == Boundary::kNearest) {
    return ad::Apply(Op::kMin,
                     ad::Apply(Op::kMax, coordinate, ad::Like(coordinate, before)) - before,
                     ad::Like(coordinate, static_cast<double>(length - 1)));
  }
  const int64_t period = Period(boundary, length);
  const Var offset = trace::Literal(coordinate.backend(), Type::kUInt64,
                                    (period - margins.before % period) % period);
  Value phase = Wrapped(coordinate, offset, period, margins.before + length + margins.after);
  if (boundary != Boundary::kWrap) {
    const auto turn = static_cast<double>(boundary == Boundary::kReflect ? period - 1 : period);
    phase = ad::Apply(Op::kMin, phase, turn - phase);
  }
  return ad::Cast(phase, Type::kUInt32);
}

Shape PaddedShape(absl::string_view call, const Shape& shape, absl::Span<const Margins> margins,
                  Boundary boundary) {
  if (margins.size() != shape.size()) {
    Fail(ErrorKind::kValue, call, ": there are widths for ", margins.size(),
         " axes, but the shape is ", ShapeText(shape), ".");
  }
  Shape padded;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t before = margins[axis].before;
    const int64_t after = margins[axis].after;
    if (std::min(before, after) < 0 || std::max(before, after) > kMaxWidth) {
      Fail(ErrorKind::kValue, call, ": axis ", axis, " cannot be padded by ", before, " and ",
           after, ". Widths must be between 0 and ", kMaxWidth, ".");
    }
    if (shape[axis] == 0 && before + after != 0 && boundary != Boundary::kZero) {
      Fail(ErrorKind::kValue, call, ": axis ", axis,
           " is empty, so it has no elements to repeat. Use mode='constant'.");
    }
    padded.push_back(before + shape[axis] + after);
  }
  return padded;
}

// The element that comes to each place, or nothing if all stay where they are.
trace::Formulas RollIndex(absl::string_view call, BackendId backend, const Shape& shape,
                          absl::Span<const Shift> shifts) {
  // How far ahead of each element its source lies.
  std::vector<Value> offsets(shape.size());
  for (const Shift& shift : shifts) {
    const size_t axis = NormalizeAxis(call, shift.axis, shape.size());
    if (shape[axis] < 2) continue;
    const auto length = static_cast<double>(shape[axis]);
    const Type wide = IsUnsignedInt(shift.distance.type()) ? Type::kUInt64 : Type::kInt64;
    const Value offset = ad::Cast(length - ad::Cast(shift.distance, wide) % length, Type::kInt64);
    offsets[axis] = (offsets[axis] ? offsets[axis] + offset : offset) % length;
  }
  if (ElementCount(shape) == 0) return {};

  const Value lane = trace::Lanes(backend, ElementCount(shape));
  Value index = lane;
  for (size_t axis = 0; axis < offsets.size(); ++axis) {
    if (!offsets[axis] || offsets[axis].var().Is(0)) continue;
    const AxisSplit split(shape, axis);
    const Value coordinate = Coordinate(backend, shape, axis);
    const Value source =
        ad::Cast(Wrapped(coordinate, offsets[axis], split.length, split.length), Type::kUInt32);
    index = coordinate == index ? source : index + (source - coordinate) * split.inner;
  }
  if (index == lane) return {};
  return {index.var()};
}

// The element that stands at each place of `padded`, and the mask of the places that have one.
trace::Formulas PadIndex(BackendId backend, const Shape& shape, const Shape& padded,
                         absl::Span<const Margins> margins, Boundary boundary) {
  const Shape strides = View::RowMajor(shape).strides;
  Value index = IndexLiteral(backend, 0);
  Value inside = trace::Literal(backend, Type::kBool, ElementCount(shape) != 0 ? 1 : 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Value source = Coordinate(backend, padded, axis);
    if (padded[axis] != shape[axis]) {
      source = Source(boundary, source, margins[axis], shape[axis]);
      if (boundary == Boundary::kZero)
        inside = inside & (source < static_cast<double>(shape[axis]));
    }
    index = index + source * static_cast<double>(strides[axis]);
  }
  return {trace::Broadcast(index.var(), ElementCount(padded)), inside.var()};
}

// The constant for each place of `padded` that lies in a margin.
Value Constants(const Dense& dense, const Shape& padded, absl::Span<const Margins> margins) {
  Value outside = ad::Like(dense.value, 0);
  for (size_t axis = 0; axis < padded.size(); ++axis) {
    if (padded[axis] == dense.shape[axis]) continue;
    const Margins& own = margins[axis];
    const Value coordinate = Coordinate(dense.value.backend(), padded, axis);
    const Value source = Source(Boundary::kZero, coordinate, own, dense.shape[axis]);
    outside = ad::Select(source < static_cast<double>(dense.shape[axis]), outside,
                         ad::Select(coordinate < static_cast<double>(own.before),
                                    own.constant_before, own.constant_after));
  }
  return outside;
}

bool HasOnlyZeros(const Margins& margins) {
  const auto is_zero = [](const Value& x) { return x.var().Is(0) && x.tape() == nullptr; };
  return is_zero(margins.constant_before) && is_zero(margins.constant_after);
}

}  // namespace

Dense Roll(absl::string_view call, const Dense& dense, absl::Span<const Shift> shifts) {
  const BackendId backend = dense.value.backend();
  trace::FormulaKey key(dense.shape.begin(), dense.shape.end());
  bool is_fixed = true;
  for (const auto& [axis, distance] : shifts) {
    is_fixed &= distance.is_literal();
    if (is_fixed) {
      key.insert(key.end(), {axis, static_cast<int64_t>(distance.type()),
                             static_cast<int64_t>(distance.literal())});
    }
  }
  key.push_back(std::ssize(shifts));
  const auto trace = [&] { return RollIndex(call, backend, dense.shape, shifts); };
  const trace::Formulas index =
      is_fixed ? trace::FindOrTrace(trace::FormulaKind::kRoll, backend, std::move(key), trace)
               : trace();
  return index.empty() ? dense : Dense{dense.shape, ad::GatherUnchecked(dense.value, index[0])};
}

Dense Pad(absl::string_view call, const Dense& dense, absl::Span<const Margins> margins,
          Boundary boundary) {
  const Shape padded = PaddedShape(call, dense.shape, margins, boundary);
  if (padded == dense.shape || ElementCount(padded) == 0) return {padded, dense.value};

  const BackendId backend = dense.value.backend();
  trace::FormulaKey key = {static_cast<int64_t>(boundary)};
  for (size_t axis = 0; axis < padded.size(); ++axis)
    key.insert(key.end(), {dense.shape[axis], margins[axis].before, margins[axis].after});
  const trace::Formulas access =
      trace::FindOrTrace(trace::FormulaKind::kPad, backend, std::move(key),
                         [&] { return PadIndex(backend, dense.shape, padded, margins, boundary); });
  const Value elements = ad::GatherUnchecked(dense.value, access[0], access[1]);
  if (boundary != Boundary::kZero || std::ranges::all_of(margins, HasOnlyZeros))
    return {padded, elements};
  return {padded, ad::Select(access[1], elements, Constants(dense, padded, margins))};
}

Boundary PaddingNamed(absl::string_view call, absl::string_view mode) {
  if (mode == "constant") return Boundary::kZero;
  if (mode == "edge") return Boundary::kNearest;
  if (mode == "wrap") return Boundary::kWrap;
  if (mode == "symmetric") return Boundary::kReflect;
  if (mode == "reflect") return Boundary::kMirror;
  Fail(ErrorKind::kValue, call, ": there is no mode '", mode,
       "'. Choose 'constant', 'edge', 'wrap', 'reflect' or 'symmetric'.");
}

}  // namespace tracejit::array
