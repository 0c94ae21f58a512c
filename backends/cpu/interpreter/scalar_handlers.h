// The handlers that go lane by lane, and those of control flow. They need no vector extensions.
// Steps have the operands of their instructions, in the same order.

#ifndef BACKENDS_CPU_INTERPRETER_SCALAR_HANDLERS_H_
#define BACKENDS_CPU_INTERPRETER_SCALAR_HANDLERS_H_

#include "backends/cpu/interpreter/program.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::cpu::interpreter {

Handler GatherHandler(Type type);
Handler ScatterHandler(ReduceOp op, Type type);
// An atomic takes two steps. The second never runs, and holds the fourth operand as its first.
Handler AtomicHandler(AtomicOp op, Type type);
Handler ScratchLoadHandler(Type type);
Handler ScratchStoreHandler(Type type);
const Step* Report(const Step* step, Frame& frame);

const Step* JumpUnless(const Step* step, Frame& frame);
// Also jumps on an interrupt.
const Step* BreakUnless(const Step* step, Frame& frame);
// Jumps back to the start of a loop, unless the call is to be abandoned.
const Step* Repeat(const Step* step, Frame& frame);
const Step* Stop(const Step* step, Frame& frame);

}  // namespace tracejit::cpu::interpreter

#endif  // BACKENDS_CPU_INTERPRETER_SCALAR_HANDLERS_H_
