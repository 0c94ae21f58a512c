// The levels of x86-64 for which the library's own vector loops are compiled.

#ifndef BACKENDS_CPU_SIMD_INSTRUCTION_SET_H_
#define BACKENDS_CPU_SIMD_INSTRUCTION_SET_H_

#include <cstdint>

namespace tracejit::cpu {

// Each includes those before it: x86-64, x86-64-v3 and x86-64-v4.
enum class InstructionSet : uint8_t { kBaseline, kAvx2, kAvx512 };

// The best that this processor and its operating system support.
inline InstructionSet HostInstructionSet() {
  if (__builtin_cpu_supports("x86-64-v4")) return InstructionSet::kAvx512;
  return __builtin_cpu_supports("x86-64-v3") ? InstructionSet::kAvx2 : InstructionSet::kBaseline;
}

// A table of functions, which a cc_simd_library defines for each instruction set.
template <typename Table, InstructionSet>
const Table& CompiledTable();

template <typename Table>
const Table& TableFor(InstructionSet instructions) {
  switch (instructions) {
    case InstructionSet::kAvx512: return CompiledTable<Table, InstructionSet::kAvx512>();
    case InstructionSet::kAvx2: return CompiledTable<Table, InstructionSet::kAvx2>();
    default: return CompiledTable<Table, InstructionSet::kBaseline>();
  }
}

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_SIMD_INSTRUCTION_SET_H_
