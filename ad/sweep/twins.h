// Finds the entries of a tape that repeat earlier ones, so that a reverse sweep does their work
// once.
//
// A program that takes several derivatives of a network runs it again for each. Value numbering
// merges the values, but each run has tape nodes of its own, and their adjoints differ. Since a
// sweep is linear, the sum of those adjoints can pass through one of the nodes instead.

#ifndef AD_SWEEP_TWINS_H_
#define AD_SWEEP_TWINS_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ad/tape/slice.h"

namespace tracejit::ad {

// The sweep must not be recorded itself. It may read only the adjoints that it keeps, and those of
// entries that pass none on.
class Twins {
 public:
  Twins(const Slice& slice, const std::vector<bool>& wanted,
        absl::FunctionRef<bool(EntryId)> is_kept)
      : slice_(slice), wanted_(wanted), is_kept_(is_kept) {}

  // The earliest entry that would pass an adjoint on as `id` does, which may be `id`. Ask from the
  // last entry down. Only a repeated matrix product is worth the search, which covers what
  // precedes.
  EntryId FirstOf(EntryId id) {
    if (!firsts_ && slice_[id].kind == Operation::Kind::kRule) SearchIfProduct(id);
    return firsts_ && id < firsts_->size() ? (*firsts_)[id] : id;
  }

 private:
  void SearchIfProduct(EntryId last);

  const Slice& slice_;
  const std::vector<bool>& wanted_;
  absl::FunctionRef<bool(EntryId)> is_kept_;
  std::optional<std::vector<EntryId>> firsts_;
};

}  // namespace tracejit::ad

#endif  // AD_SWEEP_TWINS_H_
