#include "array/core/create.h"

#include <algorithm>

#include "ad/tape/ops.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"

namespace tracejit::array {
namespace {

// Each leaf is an object of its own, so more would exhaust the memory before anything failed.
constexpr uint32_t kMaxLeaves = 1 << 24;

ArrayRef Fill(const ArrayType& type, Bits element, absl::Span<const int64_t> shape) {
  if (type.is_nested()) {
    return Generate(type, shape[0],
                    [&](size_t) { return Fill(type.child(), element, shape.subspan(1)); });
  }
  const Var value = trace::Literal(type.backend(), type.element(), element, ElementCount(shape));
  if (type.is_tensor()) return MakeTensor(type, Shape(shape.begin(), shape.end()), value);
  return MakeLeaf(type, value);
}

void CheckSequenceType(const char* call, const ArrayType& type, TypeClass elements) {
  if ((!type.is_flat() && !type.is_tensor()) || !IsIn(type.element(), elements)) {
    Fail(ErrorKind::kType, "tracejit.", call, "(): the type must be a flat array or a tensor of ",
         elements == kFloats ? "floats" : "numbers", ", not ", type.name(), ".");
  }
}

ArrayRef MakeSequence(const ArrayType& type, const Var& value) {
  return type.is_tensor() ? MakeTensor(type, {value.width()}, value) : MakeLeaf(type, value);
}

bool Fits(Type type, int64_t value) {
  return IsFloat(type) ||
         (ToInt(type, FromInt(type, value)) == value && (value >= 0 || IsSignedInt(type)));
}

}  // namespace

ArrayRef Default(const ArrayType& type) {
  Shape shape = ShapeForWidth(type, 0);
  if (type.is_nested() && type.dims()[0] == kDynamic) shape[0] = 0;
  return Fill(type, 0, shape);
}

Shape ShapeForWidth(const ArrayType& type, int64_t width) {
  Shape shape;
  for (const int size : type.dims()) shape.push_back(size == kDynamic ? 1 : size);
  if (type.leaf().is_flat()) shape.push_back(width);
  return shape;
}

ArrayRef Full(const ArrayType& type, Bits element, absl::Span<const int64_t> shape) {
  if (!type.is_tensor()) {
    bool suits = shape.size() == static_cast<size_t>(type.depth());
    for (size_t i = 0; suits && i < type.dims().size(); ++i) {
      suits = type.dims()[i] == kDynamic ? shape[i] >= 0 : shape[i] == type.dims()[i];
    }
    if (!suits) {
      Fail(ErrorKind::kRuntime, "tracejit: a ", type.name(), " cannot have the shape ",
           ShapeText(shape), ". Give one like ", ShapeText(ShapeForWidth(type, 100)),
           ", or only the number of lanes.");
    }
    if (ElementCount(shape.first(type.dims().size())) > kMaxLeaves) {
      Fail(ErrorKind::kValue, "tracejit: a ", type.name(), " can have at most ", kMaxLeaves,
           " entries, which the shape ", ShapeText(shape), " exceeds. Use a tensor.");
    }
  }
  return Fill(type, element, shape);
}

ArrayRef Zeros(const ArrayType& type, int64_t width) {
  return Fill(type, 0, ShapeForWidth(type, width));
}

ArrayRef Constant(const ArrayType& type, double value) {
  return MakeLeaf(
      type, trace::Literal(type.backend(), type.element(), FromDouble(type.element(), value)));
}

ArrayRef Arange(const ArrayType& type, int64_t start, int64_t stop, int64_t step) {
  CheckSequenceType("arange", type, kNumbers);
  if (step == 0) Fail(ErrorKind::kValue, "tracejit.arange(): the step must not be zero.");
  const __int128 span = __int128{stop} - start;
  const __int128 steps = (span + step - (step > 0 ? 1 : -1)) / step;
  const uint32_t count = trace::CheckedWidth(static_cast<uint64_t>(std::max<__int128>(steps, 0)));
  const auto last = static_cast<int64_t>(start + __int128{step} * (count == 0 ? 0 : count - 1));

  const Type element = type.element();
  if (count != 0 && (!Fits(element, start) || !Fits(element, last))) {
    Fail(ErrorKind::kType, "tracejit.arange(): ", Name(element), " cannot hold the values from ",
         start, " to ", last, ". Use a wider or a signed type.");
  }
  // Floats are computed as integers, so that each is rounded once.
  Type exact = element;
  if (IsFloat(element)) {
    exact = Fits(Type::kInt32, start) && Fits(Type::kInt32, last) ? Type::kInt32 : Type::kInt64;
  }
  const auto literal = [&](int64_t value) {
    return trace::Literal(type.backend(), exact, FromInt(exact, value));
  };
  Var value = trace::Cast(trace::Lanes(type.backend(), count), exact);
  if (step != 1) value = trace::Apply(Op::kMul, value, literal(step));
  if (start != 0) value = trace::Apply(Op::kAdd, value, literal(start));
  return MakeSequence(type, trace::Cast(value, element));
}

ArrayRef Linspace(const ArrayType& type, double start, double stop, int64_t count, bool endpoint) {
  CheckSequenceType("linspace", type, kFloats);
  const Var lanes = trace::Lanes(type.backend(), ElementCount({count}));
  const int64_t intervals = std::max<int64_t>(endpoint ? count - 1 : count, 1);
  const Var index = trace::Cast(lanes, std::max(type.element(), Type::kFloat32));
  const auto literal = [&](double value) { return trace::LiteralLike(index, value); };
  Var value = trace::Apply(
      Op::kFma, index, literal((stop - start) / static_cast<double>(intervals)), literal(start));
  if (endpoint && count > 1) {
    // The rounded step may miss the end, which callers rely on, as in sqrt(1 - x).
    const Var last = trace::LiteralLike(lanes, static_cast<double>(count - 1));
    value = trace::Apply(Op::kSelect, trace::Apply(Op::kEq, lanes, last), literal(stop), value);
  }
  return MakeSequence(type, trace::Cast(value, type.element()));
}

void Fill(absl::string_view call, Array& target, const Array& source) {
  if (target.type().is_leaf()) {
    target.value = ad::Broadcast(source.value, target.value.width());
    return;
  }
  if (source.size() != 1 && source.size() != target.size()) {
    Fail(ErrorKind::kRuntime, call, ": the value has ", source.size(), " entries, not ",
         target.size(), ".");
  }
  for (size_t i = 0; i < target.size(); ++i)
    Fill(call, target[i], source[source.size() == 1 ? 0 : i]);
}

}  // namespace tracejit::array
