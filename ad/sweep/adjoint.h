// What a reverse sweep has collected for one entry.

#ifndef AD_SWEEP_ADJOINT_H_
#define AD_SWEEP_ADJOINT_H_

#include <vector>

#include "ad/sweep/term_sum.h"
#include "ad/tape/rule.h"

namespace tracejit::ad {

// It keeps these apart, and they are combined once, when it is read. However often a scalar was
// broadcast or an array gathered from, that takes one sum for each width, and one buffer.
struct Adjoint {
  bool is_empty() const { return !dense && unreduced.empty() && accumulators.empty(); }

  // Calls `visit` with each Value that it is made of, empty ones too.
  template <typename Visit>
  void ForEachPart(Visit visit) {
    dense.ForEachPart(visit);
    for (TermSum& sum : unreduced) sum.ForEachPart(visit);
    for (Accumulator& accumulator : accumulators) visit(accumulator.sum);
  }

  TermSum dense;
  std::vector<TermSum> unreduced;  // For an entry of width 1: a sum for each width.
  std::vector<Accumulator> accumulators;
  bool has_changed = false;
};

}  // namespace tracejit::ad

#endif  // AD_SWEEP_ADJOINT_H_
