// Cuts the code of a large kernel or function into pieces that are compiled one by one, since LLVM
// takes more than linear time for a long one. Values pass between pieces through memory.

#ifndef BACKENDS_CPU_COMPILER_PIECES_H_
#define BACKENDS_CPU_COMPILER_PIECES_H_

#include <cstddef>
#include <vector>

#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// About the number of machine instructions for one vector of lanes, without those of callees.
size_t CodeSize(const Kernel& body);

// Longer code is cut.
inline constexpr size_t kLargestUncut = 1500;

// The instructions [begin, end), which hold whole blocks and whole calls.
struct Piece {
  ValueId begin = 0;
  ValueId end = 0;

  bool Contains(ValueId id) const { return id >= begin && id < end; }
};

// The pieces hold everything but the returns, and the control flow of blocks that are too large
// themselves.
std::vector<Piece> CutIntoPieces(const Kernel& body);

// Whether an instruction of `piece` must fetch this operand from memory. An empty piece stands for
// the code between pieces. Constants are known everywhere, and parameters are stored on entry.
bool IsImported(const Kernel& body, const Piece& piece, ValueId operand);

// For each value, the last instruction at which it may still be imported, or 0.
std::vector<ValueId> FindLastImports(const Kernel& body, const std::vector<Piece>& pieces);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_PIECES_H_
