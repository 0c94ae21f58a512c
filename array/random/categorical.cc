#include "array/random/categorical.h"

#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

#include "ad/rules/memory.h"
#include "ad/rules/reduce.h"
#include "ad/tape/ops.h"
#include "array/tensor/broadcast.h"
#include "array/tensor/components.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/base/routine.h"
#include "ir/base/type.h"

namespace tracejit::array {
namespace {

using ad::Value;

// A negative weight spoils the sum.
Value Checked(const Value& weight) {
  const Value wide = ad::Cast(weight.var(), Type::kFloat64);
  return ad::Select(wide < 0, ad::Like(wide, std::numeric_limits<double>::quiet_NaN()), wide);
}

Value ValidOrCount(const Value& index, const Value& total, int64_t count) {
  const Value is_valid = (total > 0) & (total < std::numeric_limits<double>::infinity());
  return ad::Select(is_valid, index, ad::Like(index, static_cast<double>(count)));
}

Value FromVector(const Value& uniform, const Components& weights) {
  std::vector<Value> sums;
  for (const Value& weight : weights) {
    sums.push_back(sums.empty() ? Checked(weight) : sums.back() + Checked(weight));
  }
  const Value target = uniform * sums.back();
  Value index = IndexLiteral(uniform.backend(), 0);
  for (const Value& sum : sums) index = index + ad::Cast(sum <= target, Type::kUInt32);
  return ValidOrCount(index, sums.back(), std::ssize(sums));
}

// Counts the running sums that do not exceed the target, one bit at a time.
Value FromRows(const Dense& uniform, const Dense& weights) {
  const AxisSplit split(weights.shape, weights.shape.size() - 1);
  const Routine scan = {.kind = Routine::Kind::kScan,
                        .type = Type::kFloat64,
                        .op = ReduceOp::kAdd,
                        .outer = split.outer,
                        .length = split.length};
  const Value sums = ad::RunRoutine(scan, {Checked(weights.value)});
  const BackendId backend = sums.backend();
  Value first = IndexLiteral(backend, 0);
  if (split.outer != 1) {
    const Shape rows(weights.shape.begin(), weights.shape.end() - 1);
    first = Value(Positions(backend, BroadcastView(rows, uniform.shape))) * split.length;
  }
  const auto sum_at = [&](const Value& i) { return ad::GatherUnchecked(sums, (first + i).var()); };
  const Value last = IndexLiteral(backend, split.length - 1);
  const Value total = sum_at(last);
  const Value target = uniform.value * total;
  Value index = ad::Broadcast(IndexLiteral(backend, 0), Extent::Free(target.free_width()));
  for (uint32_t step = std::bit_floor(split.length - 1); step != 0; step /= 2) {
    const Value is_passed = sum_at(ad::Apply(Op::kMin, index + (step - 1), last)) <= target;
    index = ad::Select(is_passed, index + step, index);
  }
  return ValidOrCount(index, total, split.length);
}

}  // namespace

Value CategoricalVariates(absl::string_view call, const Dense& uniform, const Array& weights) {
  const ArrayType& type = weights.type();
  const bool is_vector = type.kind() == Kind::kVector && type.dims().size() == 1;
  if (!is_vector && !type.is_flat() && !type.is_tensor()) {
    Fail(ErrorKind::kType, call, ": the weights must be a vector, a flat array or a tensor, not a ",
         type.name(), ".");
  }
  const Shape shape = is_vector ? LevelsOf(weights) : DenseOf(weights).shape;
  if (shape.empty() || shape.back() == 0) Fail(ErrorKind::kValue, call, ": there is no category.");
  const Shape rows = is_vector ? Shape{Width(weights)} : Shape(shape.begin(), shape.end() - 1);
  const Shape draws = is_vector ? Shape{uniform.value.width()} : uniform.shape;
  if (BroadcastShapes(call, rows, draws) != draws) {
    Fail(ErrorKind::kValue, call, ": distributions of shape ", ShapeText(rows),
         " do not fit draws of shape ", ShapeText(draws), ". Ask for a draw of each.");
  }
  return is_vector ? FromVector(uniform.value, ComponentsOf(weights))
                   : FromRows(uniform, DenseOf(weights));
}

}  // namespace tracejit::array
