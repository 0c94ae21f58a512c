// Turns a kernel into the interpreter's commands.

#ifndef BACKENDS_CPU_INTERPRETER_ASSEMBLE_H_
#define BACKENDS_CPU_INTERPRETER_ASSEMBLE_H_

#include "backends/cpu/interpreter/bytecode.h"
#include "backends/cpu/simd/instruction_set.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu::interpreter {

// Picks handlers, allocates registers and sizes the block, in linear time. `kernel` must be valid.
Bytecode Assemble(const Kernel& kernel, InstructionSet instructions);

}  // namespace tracejit::cpu::interpreter

#endif  // BACKENDS_CPU_INTERPRETER_ASSEMBLE_H_
