// The sizes and the nesting of the code of a kernel or of a function: a body.

#ifndef BACKENDS_CPU_COMPILER_BLOCKS_H_
#define BACKENDS_CPU_COMPILER_BLOCKS_H_

#include <cstddef>
#include <vector>

#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// About the number of machine instructions for one vector of lanes, without those of callees.
size_t CodeSize(const Instruction& in);
size_t CodeSize(const Kernel& body);

inline bool OpensBlock(Op op) { return op == Op::kIf || op == Op::kRepeat; }
inline bool ClosesBlock(Op op) { return op == Op::kEndIf || op == Op::kEndRepeat; }
// What an instruction adds to the number of loops around the next.
inline int LoopStep(Op op) { return op == Op::kRepeat ? 1 : op == Op::kEndRepeat ? -1 : 0; }
bool IsRare(const Instruction& in);

// For each instruction, the last one of the block that it opens, or else itself.
std::vector<ValueId> MatchBlocks(const Kernel& body);

// What code needs at hand to have an operand: nothing for a constant, and a splat's scalar.
ValueId SourceOf(const Kernel& body, ValueId operand);

// For each value or variable, the last instruction that may use it as a source, or 0. A use inside
// a loop that began after it lasts to the loop's end.
std::vector<ValueId> FindLastUses(const Kernel& body);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_BLOCKS_H_
