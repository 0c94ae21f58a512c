// Evaluates a long pending graph piece by piece, in the order in which it was traced.
//
// The problem: a Python loop over the steps of a simulation leaves no trace of where a step ends.
// As one program it has a plan of its own and kernels of any size, and stores much or nothing.
//
// The method: cut where the fewest bytes are live, which is between two steps. Each piece stores
// what is live at its end, so equal steps are equal programs, and share a plan. What the tape holds
// of a step stays pending, as a formula of the stored state, and the step's derivative computes it
// again.

#ifndef BACKENDS_RUNTIME_PIECES_H_
#define BACKENDS_RUNTIME_PIECES_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ir/registry/var.h"

namespace tracejit::runtime {

// Node::stages of a graph whose older part has been evaluated in pieces counts on from here.
inline constexpr uint8_t kContinued = 64;
// After so many further stages, the next pieces are due.
inline constexpr uint8_t kMostStages = 48;

inline uint8_t StagesOf(const Var& var) {
  return var.node()->stages.load(std::memory_order_relaxed);
}
inline bool IsDue(const Var& var) { return StagesOf(var) % kContinued >= kMostStages; }
// Whether it is the end of a graph that is best evaluated in pieces.
inline bool IsLong(const Var& var) { return StagesOf(var) >= kMostStages; }

struct PieceOptions {
  // Otherwise the newest pieces stay pending, since code that is yet to come may use their values.
  bool is_complete = false;
  // The id with which a sweep's nodes begin. What they use of older nodes is not stored for them.
  uint64_t first_of_sweep = 0;
};

// Leaves at least the last piece of the graph under `vars` pending. It passes by those that cannot
// be evaluated.
void EvalInPieces(absl::Span<const Var> vars, PieceOptions options);

// Evaluates all that a sweep has live at the end of a piece which it has chosen itself.
void EvalNextPiece(std::vector<Var> live, uint64_t first_of_sweep);

// Notes a result of the user's. If it is small and still held, the piece that it belongs to stores
// it, so that a sum or a sample from each step does not keep that step's state alive.
void NoteResult(const Var& var);

// While one of these lives, the thread evaluates nothing in pieces.
class WholeGraphs {
 public:
  WholeGraphs();
  WholeGraphs(const WholeGraphs&) = delete;
  WholeGraphs& operator=(const WholeGraphs&) = delete;
  ~WholeGraphs();

 private:
  bool saved_;
};

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_PIECES_H_
