// The interpreter's handlers of products. Each tile of a block has a stage of its own.

#ifndef BACKENDS_CPU_INTERPRETER_PRODUCT_HANDLERS_H_
#define BACKENDS_CPU_INTERPRETER_PRODUCT_HANDLERS_H_

#include "backends/cpu/interpreter/bytecode.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::cpu::interpreter {

// For kVectorIn, kVectorOut, kMatVec or kOuterAdd, with the instruction's own operands and `imm`.
Handler ProductHandler(Op op, Type type);

}  // namespace tracejit::cpu::interpreter

#endif  // BACKENDS_CPU_INTERPRETER_PRODUCT_HANDLERS_H_
