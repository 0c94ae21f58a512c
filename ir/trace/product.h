// Records products of a matrix in an array with the vectors of each lane.
//
// Like those of ir/trace/memory.h, these trust the UInt32 `offset` of active lanes, and know
// nothing of the thread's mask. The elements of a vector have the type ProductType(array).

#ifndef IR_TRACE_PRODUCT_H_
#define IR_TRACE_PRODUCT_H_

#include <vector>

#include "absl/types/span.h"
#include "ir/base/matrix_shape.h"
#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

constexpr Type ProductType(Type array) { return array == Type::kFloat16 ? Type::kFloat32 : array; }

// The matrix times `x`, or zeros where the mask is false.
std::vector<Var> MatVec(const Var& array, const MatrixShape& shape, const Var& offset,
                        const Var& mask, absl::Span<const Var> x);

// The next version of `array`, with each active lane's a[i] * b[j] added to element (i, j).
Var OuterAdd(const Var& array, const MatrixShape& shape, const Var& offset, const Var& mask,
             absl::Span<const Var> a, absl::Span<const Var> b);

// Records a node of either op again with other operands. Gives its results, or its next version.
std::vector<Var> RecordProductAgain(Op op, Bits bits, absl::Span<const Var> x);

}  // namespace tracejit::trace

#endif  // IR_TRACE_PRODUCT_H_
