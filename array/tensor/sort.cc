#include "array/tensor/sort.h"

#include "ad/rules/memory.h"
#include "ir/base/op.h"
#include "ir/base/routine.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::array {

Dense Argsort(absl::string_view call, const Dense& dense, int64_t axis, bool descending) {
  const AxisSplit split(dense.shape, NormalizeAxis(call, axis, dense.shape.size()));
  Var keys = dense.value.var();
  if (keys.width() == 0) return {dense.shape, trace::Literal(keys.backend(), Type::kUInt32, 0, 0)};
  if (keys.type() == Type::kBool) keys = trace::Cast(keys, Type::kUInt8);
  return {dense.shape, trace::RunRoutine({.kind = Routine::Kind::kArgsort,
                                          .type = keys.type(),
                                          .reverse = descending,
                                          .outer = split.outer,
                                          .length = split.length,
                                          .inner = split.inner},
                                         {keys})};
}

Dense Sort(absl::string_view call, const Dense& dense, int64_t axis, bool descending) {
  const Var order = Argsort(call, dense, axis, descending).value.var();
  View lines = View::RowMajor(dense.shape);
  const int64_t stride =
      std::exchange(lines.strides[NormalizeAxis(call, axis, dense.shape.size())], 0);
  const Var steps = trace::Apply(Op::kMul, order, IndexLiteral(order.backend(), stride));
  const Var positions = trace::Apply(Op::kAdd, Positions(order.backend(), lines), steps);
  return {dense.shape, ad::GatherUnchecked(dense.value, positions)};
}

}  // namespace tracejit::array
