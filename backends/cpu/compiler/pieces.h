// Cuts the code of a kernel or a function into pieces, which are compiled one by one.
//
// LLVM takes more than linear time for long code, so that is cut, and so is code with a block that
// regroups. Values pass between pieces through memory. A piece runs for each packet of a group
// before the next piece starts, which keeps its code in the processor's caches. What lies between
// pieces runs once for the group: the tests and ends of blocks that are cut, and calls of functions
// that are.

#ifndef BACKENDS_CPU_COMPILER_PIECES_H_
#define BACKENDS_CPU_COMPILER_PIECES_H_

#include <cstddef>
#include <span>
#include <vector>

#include "backends/cpu/compiler/regrouping.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// A longer body or block is cut. It is in the units of CodeSize().
inline constexpr size_t kLargestUncut = 1500;

// The instructions [begin, end), which hold whole blocks.
struct Piece {
  ValueId begin = 0;
  ValueId end = 0;

  bool Contains(ValueId id) const { return id >= begin && id < end; }
};

// None if the body stays whole. A function's first piece is empty, and takes its parameters.
// `is_cut` tells for the functions that `body` may call.
std::vector<Piece> CutIntoPieces(const Kernel& body, std::span<const Regrouping> regroupings,
                                 const std::vector<bool>& is_cut);

// Whether an instruction of `piece` must fetch this source from memory. An empty piece stands for
// the code between pieces.
inline bool IsImported(const Kernel& body, const Piece& piece, ValueId source) {
  return source != kNoValue && (!piece.Contains(source) || body.code[source].op == Op::kParameter);
}

// How sources pass between pieces.
struct Handovers {
  // For each source, the one whose memory has it: itself, the variable of a kGet that is not set
  // while the value is in use, or kNoValue if no other piece needs it.
  std::vector<ValueId> homes;
  // For each home, the last instruction at which it may be in use.
  std::vector<ValueId> last_uses;
};
Handovers FindHandovers(const Kernel& body, std::span<const Piece> pieces);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_PIECES_H_
