// What a reverse sweep has collected for one entry.

#ifndef AD_SWEEP_ADJOINT_H_
#define AD_SWEEP_ADJOINT_H_

#include <cstddef>
#include <cstdint>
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

// An Adjoint for each entry of a slice, which stays at its address. It is made on first use, since
// most entries of a long sweep are in pieces that are replayed, and never get one.
class AdjointTable {
 public:
  explicit AdjointTable(size_t entries) : places_(entries, kNone) { made_.reserve(entries); }

  Adjoint& operator[](size_t entry) {
    uint32_t& place = places_[entry];
    if (place != kNone) return made_[place];
    place = static_cast<uint32_t>(made_.size());
    return made_.emplace_back();
  }
  bool is_empty(size_t entry) const {
    return places_[entry] == kNone || made_[places_[entry]].is_empty();
  }

 private:
  static constexpr uint32_t kNone = ~uint32_t{0};

  std::vector<uint32_t> places_;
  std::vector<Adjoint> made_;
};

}  // namespace tracejit::ad

#endif  // AD_SWEEP_ADJOINT_H_
