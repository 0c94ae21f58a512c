#include "ir/transform/batch_layout.h"

#include <cstddef>
#include <utility>

#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/fused_reduce.h"
#include "ir/trace/memory.h"

namespace tracejit::transform {
namespace {

using Kind = Routine::Kind;

Var With(Op op, const Var& a, uint32_t b) {
  if (b == 1 && op != Op::kAdd) return op == Op::kMod ? trace::ZerosLike(a) : a;
  return trace::Apply(op, a, trace::LiteralLike(a, b));
}

// The lanes `index` of `x`, which may be a local array.
Var LanesAt(const Var& x, const Var& index) {
  const Var all = trace::True(x.backend());
  if (x.length() == 0) return trace::Gather(x, index, all);
  Var local = trace::LocalFill(trace::Literal(x.backend(), x.type(), 0, index.width()), x.length());
  for (uint32_t i = 0; i < x.length(); ++i) {
    const Var position = trace::LiteralLike(index, i);
    local =
        trace::LocalWrite(local, LanesAt(trace::LocalRead(x, position, all), index), position, all);
  }
  return local;
}

// From the shape (first, second, rest) to (second, first, rest).
Var SwapAxes(const Var& x, uint32_t first, uint32_t second, uint32_t rest) {
  if (first == 1 || second == 1 || x.width() == 0) return x;
  const Var lane = trace::Lanes(x.backend(), x.width());
  const Var row = With(Op::kDiv, lane, rest);
  const Var source_row = trace::Apply(Op::kAdd, With(Op::kMul, With(Op::kMod, row, first), second),
                                      With(Op::kDiv, row, first));
  return LanesAt(
      x, trace::Apply(Op::kAdd, With(Op::kMul, source_row, rest), With(Op::kMod, lane, rest)));
}

Var ReduceAxis(const Routine& routine, const Var& x) {
  if (routine.length == 1) return x;
  if (routine.output_width() == 1) return trace::Reduce(routine.op, x);
  if (Var fused = trace::FusedReduce(routine, x)) return fused;
  return trace::RunRoutine(routine, {x});
}

}  // namespace

uint32_t BatchLayout::Total(uint64_t width) const { return trace::CheckedWidth(size_ * width); }

Var BatchLayout::Members(BackendId backend, uint32_t width) const {
  if (size_ == 1 || width == 0) return trace::Literal(backend, Type::kUInt32, 0, width);
  return With(Op::kDiv, trace::Lanes(backend, Total(width)), width);
}

Var BatchLayout::Tiled(const Var& shared) const {
  const uint32_t width = shared.width();
  if (size_ == 1 || width <= 1) return trace::Broadcast(shared, Total(width));
  return LanesAt(shared, With(Op::kMod, trace::Lanes(shared.backend(), Total(width)), width));
}

Var BatchLayout::Spread(const Var& stacked, uint32_t width) const {
  if (size_ == 1 || width == 1) return trace::Broadcast(stacked, Total(width));
  return LanesAt(stacked, Members(stacked.backend(), width));
}

Var BatchLayout::SumOfStacked(const Var& stacked) const {
  if (stacked.length() != 0) {
    Fail(ErrorKind::kRuntime,
         "tracejit.vmap(): there is no gradient by a local array that the function captures. "
         "Allocate it inside the function.");
  }
  if (stacked.width() == 0) return stacked;
  return ReduceAxis({.kind = Kind::kReduce,
                     .type = stacked.type(),
                     .op = ReduceOp::kAdd,
                     .length = size_,
                     .inner = stacked.width() / size_},
                    stacked);
}

Var BatchLayout::SumOfShared(const Var& shared) const {
  // The number of members may be too large for Float16.
  const Var wide =
      trace::Cast(shared, shared.type() == Type::kFloat16 ? Type::kFloat32 : shared.type());
  return shared.Is(0) ? shared : trace::Cast(With(Op::kMul, wide, size_), shared.type());
}

// Each member has `batch` matrices. Gives `batch` matrices that hold all members' rows, or columns.
Var BatchLayout::Joined(const Var& stacked, uint32_t batch, uint32_t rows, uint32_t columns,
                        bool by_rows) const {
  return by_rows ? SwapAxes(stacked, size_, batch, rows * columns)
                 : SwapAxes(stacked, size_, batch * rows, columns);
}

Var BatchLayout::WithSharedRight(Routine product, const Var& a, const Var& b) const {
  const uint32_t outer = product.outer;
  product.transpose_a &= outer != 1 && product.length != 1;
  const Var tall = product.transpose_a ? Joined(a, product.batch, product.length, outer, false)
                                       : Joined(a, product.batch, outer, product.length, true);
  product.outer = Total(outer);
  return SwapAxes(trace::RunRoutine(product, {tall, b}), product.batch, size_,
                  outer * product.inner);
}

// For a product or a triangular system, which treat each column of `b` alike.
Var BatchLayout::WithSharedLeft(Routine routine, const Var& a, const Var& b) const {
  const uint32_t inner = routine.inner;
  if (routine.kind == Kind::kMatmul && inner == 1) {
    // As rows, the vectors are a matrix already.
    std::swap(routine.outer, routine.inner);
    routine.transpose_b = !std::exchange(routine.transpose_a, false);
    return WithSharedRight(routine, b, a);
  }
  const Var wide = routine.transpose_b ? Joined(b, routine.batch, inner, routine.length, true)
                                       : Joined(b, routine.batch, routine.length, inner, false);
  routine.inner = Total(inner);
  return SwapAxes(trace::RunRoutine(routine, {a, wide}), routine.batch * routine.outer, size_,
                  inner);
}

Var BatchLayout::RunRoutine(Routine routine, absl::Span<const Var> inputs,
                            const std::vector<bool>& is_stacked) const {
  if (routine.kind == Kind::kCompress) {
    Fail(ErrorKind::kRuntime,
         "tracejit.vmap(): compress() gives each member another size. Use a mask instead.");
  }
  if (routine.kind != Kind::kMatmul && !routine.is_linalg()) {
    routine.outer = Total(routine.outer);
    return routine.kind == Kind::kReduce ? ReduceAxis(routine, inputs[0])
                                         : trace::RunRoutine(routine, inputs);
  }
  if (!is_stacked[0]) return WithSharedLeft(routine, inputs[0], inputs[1]);
  if (routine.kind == Kind::kMatmul && !is_stacked[1])
    return WithSharedRight(routine, inputs[0], inputs[1]);
  std::vector<Var> stacked;
  stacked.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    stacked.push_back(is_stacked[i] ? inputs[i] : Tiled(inputs[i]));
  routine.batch = Total(routine.batch);
  return trace::RunRoutine(routine, stacked);
}

Var BatchLayout::SumOfProducts(Routine product, const Var& a, const Var& b) const {
  const uint32_t length = product.length;
  product.transpose_a |= product.outer == 1 || length == 1;
  product.transpose_b &= product.inner != 1 && length != 1;
  const Var left = product.transpose_a ? Joined(a, product.batch, length, product.outer, true)
                                       : Joined(a, product.batch, product.outer, length, false);
  const Var right = product.transpose_b ? Joined(b, product.batch, product.inner, length, false)
                                        : Joined(b, product.batch, length, product.inner, true);
  product.length = Total(length);
  return trace::RunRoutine(product, {left, right});
}

}  // namespace tracejit::transform
