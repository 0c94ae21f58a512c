// Which of its forms a kernel is compiled to.

#ifndef BACKENDS_CPU_COMPILER_CODE_OPTIONS_H_
#define BACKENDS_CPU_COMPILER_CODE_OPTIONS_H_

#include "backends/cpu/simd/instruction_set.h"

namespace tracejit::cpu {

struct CodeOptions {
  InstructionSet instructions = HostInstructionSet();
  bool ordered = false;  // The code serves calls with KernelCall::ordered.
  // The fastest code, however long it takes to compile.
  bool thorough = false;
  // Inline code then loads the lanes one by one. AMD's gather instructions are long microcode.
  bool has_slow_gathers = __builtin_cpu_is("amd") != 0;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_CODE_OPTIONS_H_
