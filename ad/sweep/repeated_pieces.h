// Spares a long reverse sweep from tracing the derivative of every step of a Python loop.
//
// The problem: equal steps share their plan and kernels, but for a step of thousands of small
// operations, tracing its derivative and capturing it take several times as long as running it.
//
// The method: what the sweep traces for a piece of the tape follows from the piece's key: its
// operations, the formulas of the values that they hold, and the form of the adjoints that it
// touches. When a key comes for the second time, the traced code is kept as a Procedure. From then
// on one node calls that with the piece's arrays, and gives the very bits that tracing would.

#ifndef AD_SWEEP_REPEATED_PIECES_H_
#define AD_SWEEP_REPEATED_PIECES_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ad/sweep/adjoint.h"
#include "ad/sweep/rule_numbers.h"
#include "ad/tape/slice.h"
#include "ir/function/procedure.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

// For a sweep that is not recorded itself.
class RepeatedPieces {
 public:
  RepeatedPieces(const Slice& slice, const std::vector<bool>& wanted, AdjointTable& adjoints)
      : slice_(slice), wanted_(wanted), adjoints_(adjoints) {}

  // Passes the adjoints of the entries [begin, end) on, if it knows how. Those in touched() have
  // then changed. Otherwise the sweep does it, and calls Learn before it evaluates them.
  bool Replay(EntryId begin, EntryId end, absl::FunctionRef<bool(EntryId)> is_kept);
  void Learn();
  absl::Span<const EntryId> touched() const { return touched_; }

 private:
  // What a piece does. Its values are the leaves, then `literals`, and then the results of `code`.
  struct Effect {
    std::shared_ptr<const Iteration> code;
    std::vector<uint32_t> operands;  // Among the leaves.
    std::vector<Var> literals;
    // For each touched entry, without values. A count is that of the terms that the piece adds.
    std::vector<Adjoint> adjoints;
    std::vector<uint32_t> parts;  // The number of the value for each of their parts.
  };
  struct Known {
    bool is_refused = false;
    std::unique_ptr<Effect> effect;
  };

  bool Describe(EntryId begin, EntryId end, absl::FunctionRef<bool(EntryId)> is_kept);
  bool DescribeArray(EntryId id);
  bool DescribeOperation(const Entry& entry);
  bool DescribeAdjoint(EntryId id);
  // The terms that sum `k` of touched entry `i` had before the piece, and keeps. 0 is the dense
  // one.
  uint32_t CountBefore(size_t i, size_t k) const;
  std::unique_ptr<Effect> CaptureEffect() const;
  bool Apply(const Effect& effect);

  const Slice& slice_;
  const std::vector<bool>& wanted_;
  AdjointTable& adjoints_;
  absl::flat_hash_map<std::vector<uint32_t>, Known> known_;
  RuleNumbers rules_;
  int patience_ = 64;  // Making keys ends after so many pieces that they did not help with.

  // Of the current piece.
  EntryId begin_ = 0;
  EntryId end_ = 0;
  std::vector<uint32_t> key_;
  std::vector<Node*> roots_;
  std::vector<Var> leaves_;
  std::vector<EntryId> touched_;
  absl::flat_hash_map<EntryId, uint32_t> earlier_;  // The positions in `touched_` of older entries.
  std::vector<absl::InlinedVector<uint32_t, 2>> counts_;
  Known* learning_ = nullptr;
};

}  // namespace tracejit::ad

#endif  // AD_SWEEP_REPEATED_PIECES_H_
