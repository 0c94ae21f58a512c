// Propagates derivatives through a slice of the tape, which it leaves as it is.

#ifndef AD_SWEEP_SWEEP_H_
#define AD_SWEEP_SWEEP_H_

#include <cstddef>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ad/sweep/adjoint.h"
#include "ad/tape/recording.h"
#include "ad/tape/rule.h"
#include "ad/tape/slice.h"
#include "ad/tape/value.h"
#include "ir/registry/scope.h"

namespace tracejit::ad {

struct SweepOptions {
  bool differentiable = false;  // The sweep is recorded itself.
  // In a loop's body each lane has its own derivatives: widths are nominal, and nothing is summed.
  bool per_lane = false;
  // Reverse mode may skip work that repeats (repeated_pieces.h, twins.h). Unless the sweep is per
  // lane, `new_accumulator` must then have no effect but to give zeros.
  bool may_skip = false;
};

// What must be in force while a sweep, or anything that works on its terms, runs.
struct SweepContext {
  ScopedContext context = ScopedContext::NotStrict();
  RecordingScope recording{RecordingScope::Kind::kResume};
};

// `tangents` has a seed, or nothing, for each entry. Adds what arrives there, at the entry's width.
// An entry with users that is not kept loses its tangent after the last, so that a scatter can
// write it in place.
void SweepForward(
    const Slice& slice, SweepOptions options, std::vector<Value>& tangents,
    absl::FunctionRef<bool(EntryId)> is_kept = [](EntryId) { return true; });

class BackwardSweep : private Adjoints {
 public:
  // Derivatives flow only to the entries in `wanted`. `new_accumulator` gives zeros for an entry.
  BackwardSweep(const Slice& slice, SweepOptions options, const std::vector<bool>& wanted,
                absl::FunctionRef<Accumulator(EntryId)> new_accumulator);
  static Accumulator Zeros(const TapeNode& node);

  void Seed(EntryId id, Value term);
  // Entries that pass their adjoint on give it up, to `kept` if `is_kept`. The others keep theirs.
  void Run(absl::FunctionRef<bool(EntryId)> is_kept, std::vector<Value>& kept);
  void Run();

  Adjoint& adjoint(EntryId id) { return adjoints_[id]; }
  // Combines the adjoint and gives it up. Empty if it is zero.
  Value Take(EntryId id);

 private:
  bool Wants(size_t input) const override;
  void Add(size_t input, Value term) override;
  Accumulator Borrow(size_t input) override;
  void Return(size_t input, Accumulator accumulator) override;

  EntryId ArrayOf(size_t input) const;
  void PropagateElementwise(const Value& seed);
  Adjoint& Change(EntryId id);
  // The terms of the adjoints that have changed since the last call, and are not passed on yet.
  std::vector<Var> TakeChanged();

  const Slice& slice_;
  SweepOptions options_;
  const std::vector<bool>& wanted_;
  absl::FunctionRef<Accumulator(EntryId)> new_accumulator_;
  AdjointTable adjoints_;
  absl::flat_hash_map<EntryId, std::vector<Value>> hub_seeds_;
  std::vector<EntryId> changed_;
  const Entry* current_ = nullptr;
};

// A derivative as it may be handed to the user: of no branch that has ended.
Value OutsideEndedBranches(const Value& derivative);

}  // namespace tracejit::ad

#endif  // AD_SWEEP_SWEEP_H_
