// Chooses how many lanes the interpreter takes at a time, and places their registers and arrays.

#ifndef BACKENDS_CPU_INTERPRETER_MEMORY_LAYOUT_H_
#define BACKENDS_CPU_INTERPRETER_MEMORY_LAYOUT_H_

#include <cstddef>

#include "backends/cpu/interpreter/bytecode.h"
#include "backends/cpu/interpreter/registers.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu::interpreter {

// Of a kernel or a function, together with its callees.
struct MemoryNeeds {
  Registers registers;
  size_t array_bytes = 0;  // For each lane.
  bool has_divergent_loop = false;
};

// Completes `bytecode`, whose offsets of varying registers and of scratch arrays count the bytes of
// one lane so far.
void LayOutMemory(const Kernel& kernel, const MemoryNeeds& needs, Bytecode& bytecode);

}  // namespace tracejit::cpu::interpreter

#endif  // BACKENDS_CPU_INTERPRETER_MEMORY_LAYOUT_H_
