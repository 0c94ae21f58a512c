#include "array/tensor/shift.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "ad/rules/memory.h"
#include "ad/tape/ops.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"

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

}  // namespace

Dense Roll(absl::string_view call, const Dense& dense, absl::Span<const Shift> shifts) {
  const BackendId backend = dense.value.backend();
  // How far ahead of each element its source lies.
  std::vector<Value> offsets(dense.shape.size());
  for (const Shift& shift : shifts) {
    const size_t axis = NormalizeAxis(call, shift.axis, dense.shape.size());
    if (dense.shape[axis] < 2) continue;
    const auto length = static_cast<double>(dense.shape[axis]);
    const Type wide = IsUnsignedInt(shift.distance.type()) ? Type::kUInt64 : Type::kInt64;
    const Value offset = ad::Cast(length - ad::Cast(shift.distance, wide) % length, Type::kInt64);
    offsets[axis] = (offsets[axis] ? offsets[axis] + offset : offset) % length;
  }
  if (dense.value.width() == 0) return dense;

  const Value lane = trace::Lanes(backend, dense.value.width());
  Value index = lane;
  for (size_t axis = 0; axis < offsets.size(); ++axis) {
    if (!offsets[axis] || offsets[axis].var().Is(0)) continue;
    const AxisSplit split(dense.shape, axis);
    const Value coordinate = Coordinate(backend, dense.shape, axis);
    const Value source =
        ad::Cast(Wrapped(coordinate, offsets[axis], split.length, split.length), Type::kUInt32);
    index = coordinate == index ? source : index + (source - coordinate) * split.inner;
  }
  if (index == lane) return dense;
  return {dense.shape, ad::GatherUnchecked(dense.value, index.var())};
}

Dense Pad(absl::string_view call, const Dense& dense, absl::Span<const Margins> margins,
          Boundary boundary) {
  const Shape shape = PaddedShape(call, dense.shape, margins, boundary);
  const uint32_t count = ElementCount(shape);
  if (shape == dense.shape || count == 0) return {shape, dense.value};

  const BackendId backend = dense.value.backend();
  const Shape strides = View::RowMajor(dense.shape).strides;
  Value index = IndexLiteral(backend, 0);
  Value inside = trace::Literal(backend, Type::kBool, dense.value.width() != 0 ? 1 : 0);
  Value outside = ad::Like(dense.value, 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Margins& own = margins[axis];
    Value source = Coordinate(backend, shape, axis);
    if (shape[axis] != dense.shape[axis]) {
      const Value coordinate = source;
      source = Source(boundary, coordinate, own, dense.shape[axis]);
      if (boundary == Boundary::kZero) {
        const Value is_within = source < static_cast<double>(dense.shape[axis]);
        inside = inside & is_within;
        outside = ad::Select(is_within, outside,
                             ad::Select(coordinate < static_cast<double>(own.before),
                                        own.constant_before, own.constant_after));
      }
    }
    index = index + source * static_cast<double>(strides[axis]);
  }
  const Value elements =
      ad::GatherUnchecked(dense.value, trace::Broadcast(index.var(), count), inside.var());
  if (outside.var().Is(0) && outside.tape() == nullptr) return {shape, elements};
  return {shape, ad::Select(inside, elements, outside)};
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
