#include "array/tensor/matmul.h"

#include <cstdint>
#include <utility>

#include "ad/rules/reduce.h"
#include "ad/tape/ops.h"
#include "array/tensor/broadcast.h"
#include "ir/base/error.h"
#include "ir/base/routine.h"

namespace tracejit::array {
namespace {

// A stack of matrices. `shared` is the size of the axis that is summed over.
struct Operand {
  Operand(absl::string_view call, const Dense& dense, bool shared_last, bool transposed)
      : value(dense.value), is_vector(dense.shape.size() == 1) {
    if (dense.shape.size() < (transposed ? 2 : 1)) {
      Fail(ErrorKind::kValue, call, ": an operand of shape ", ShapeText(dense.shape),
           transposed ? " has no two axes to transpose." : " has no axis. Scale with `*` instead.");
    }
    shared = dense.shape.back();
    if (is_vector) return;
    batch.assign(dense.shape.begin(), dense.shape.end() - 2);
    own = dense.shape[batch.size()];
    if (shared_last == transposed) std::swap(own, shared);
  }

  void BroadcastTo(Shape common) {
    Shape from = batch;
    from.push_back(ElementCount({own, shared}));
    common.push_back(from.back());
    value = Read(value, BroadcastView(from, common));
  }

  ad::Value value;
  bool is_vector;
  Shape batch;
  int64_t own = 1;
  int64_t shared = 1;
};

}  // namespace

Dense MatrixProduct(absl::string_view call, const Dense& a, const Dense& b, bool transpose_a,
                    bool transpose_b) {
  Operand left(call, a, /*shared_last=*/true, transpose_a);
  Operand right(call, b, /*shared_last=*/false, transpose_b);
  if (left.shared != right.shared) {
    Fail(ErrorKind::kValue, call, ": the shapes ", ShapeText(a.shape), " and ", ShapeText(b.shape),
         " do not multiply: rows of ", left.shared, " meet columns of ", right.shared, ".");
  }
  if (a.value.type() == Type::kBool) {
    Fail(ErrorKind::kType, call, ": masks cannot be multiplied. Convert them to numbers first.");
  }
  const Shape batch = BroadcastShapes(call, left.batch, right.batch);
  Shape shape = batch;
  if (!left.is_vector) shape.push_back(left.own);
  if (!right.is_vector) shape.push_back(right.own);
  const uint32_t count = ElementCount(shape);
  if (count == 0 || left.shared == 0) {
    // Zeros, as a sum of nothing that keeps the operands on the tape.
    const ad::Value nothing = Head(a.value, 0) * Head(b.value, 0);
    return {std::move(shape), ad::Broadcast(ad::Reduce(ReduceOp::kAdd, nothing), count)};
  }
  Routine routine{.kind = Routine::Kind::kMatmul,
                  .type = a.value.type(),
                  .transpose_a = transpose_a,
                  .transpose_b = transpose_b,
                  .batch = ElementCount(batch),
                  .outer = static_cast<uint32_t>(left.own),
                  .length = static_cast<uint32_t>(left.shared),
                  .inner = static_cast<uint32_t>(right.own)};
  if (ElementCount(right.batch) == 1 && !transpose_a) {
    // Against a single matrix, a stack is one tall matrix.
    routine.outer *= std::exchange(routine.batch, 1);
  } else {
    left.BroadcastTo(batch);
    right.BroadcastTo(batch);
  }
  return {std::move(shape), ad::RunRoutine(routine, {left.value, right.value})};
}

}  // namespace tracejit::array
