// The primitive ops in LLVM IR, with the bits that ir/base/op.h defines, for scalars and vectors
// alike.

#ifndef BACKENDS_LLVM_ARITHMETIC_H_
#define BACKENDS_LLVM_ARITHMETIC_H_

#include "backends/llvm/builder.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::codegen {

// `type` is that of the last operand, and `result` matters to conversions only. The code has no
// branch, never traps and never gives poison.
Value* EmitPrimitive(Builder& builder, Op op, Type type, Type result,
                     llvm::ArrayRef<Value*> operands);

// `running op value`, for Float16 too. `op` is not kNone.
Value* EmitCombine(Builder& builder, ReduceOp op, Type type, Value* running, Value* value);

// Combines a vector's lanes by halving it: lane i with lane i + n / 2, until one is left.
Value* EmitHorizontal(Builder& builder, ReduceOp op, Type type, Value* vector);

}  // namespace tracejit::codegen

#endif  // BACKENDS_LLVM_ARITHMETIC_H_
