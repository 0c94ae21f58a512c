// The handlers that go lane by lane, and those of control flow. They need no vector extensions.
// Commands have the operands of their instructions, in the same order.

#ifndef BACKENDS_CPU_INTERPRETER_SCALAR_HANDLERS_H_
#define BACKENDS_CPU_INTERPRETER_SCALAR_HANDLERS_H_

#include "backends/cpu/interpreter/bytecode.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::cpu::interpreter {

Handler GatherHandler(Type type);
Handler ScatterHandler(ReduceOp op, Type type);
// An atomic takes two commands. The second never runs, and holds the fourth operand as its first.
Handler AtomicHandler(AtomicOp op, Type type);
Handler ScratchLoadHandler(Type type);
Handler ScratchStoreHandler(Type type);
// It always has a size, which is zero outside of functions.
const Command* Report(const Command* command, Frame& frame);
// A kMark without a mask, and with one.
const Command* Mark(const Command* command, Frame& frame);
const Command* MarkAndCount(const Command* command, Frame& frame);

const Command* JumpUnless(const Command* command, Frame& frame);
// Also jumps on an interrupt.
const Command* BreakUnless(const Command* command, Frame& frame);
// Jumps back to the start of a loop, unless the call is to be abandoned.
const Command* Repeat(const Command* command, Frame& frame);
const Command* CallFunction(const Command* command, Frame& frame);
const Command* CallExternal(const Command* command, Frame& frame);
const Command* Stop(const Command* command, Frame& frame);

}  // namespace tracejit::cpu::interpreter

#endif  // BACKENDS_CPU_INTERPRETER_SCALAR_HANDLERS_H_
