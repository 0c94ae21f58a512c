// A copy of part of the tape, so that a sweep needs no lock, and sweeps can nest and overlap.

#ifndef AD_TAPE_SLICE_H_
#define AD_TAPE_SLICE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ad/tape/tape.h"

namespace tracejit::ad {

using EntryId = uint32_t;
inline constexpr EntryId kNoEntry = ~EntryId{0};

struct Entry {
  TapeNode& node() const { return *self.node(); }
  bool has_sources() const;

  Edge self;
  Operation operation;  // Without operands at a boundary.
  // For each operand, the entry that derivatives flow from or to.
  absl::InlinedVector<EntryId, 3> sources;
  bool is_boundary = false;
  bool has_gradient = false;  // One was stored when the copy was made.
};

// Entries are in the order of their nodes' ids.
class Slice {
 public:
  // Copies `ends` with all that precedes them as far as the boundaries, and `starts` with all that
  // follows them outside of the bodies of loops and scans that have ended. Null nodes are ignored.
  // `is_boundary` runs under the tape's lock.
  Slice(absl::Span<TapeNode* const> ends, absl::Span<TapeNode* const> starts,
        absl::FunctionRef<bool(const TapeNode&)> is_boundary);

  size_t size() const { return entries_.size(); }
  Entry& operator[](EntryId id) { return entries_[id]; }
  const Entry& operator[](EntryId id) const { return entries_[id]; }
  EntryId Find(const TapeNode* node) const;

  // Extend a set of entries by all that follows it, or by all that precedes it.
  void SpreadForward(std::vector<bool>& set) const;
  void SpreadBackward(std::vector<bool>& set) const;

 private:
  std::vector<Entry> entries_;
};

// The tape nodes of `values`, with nulls for those that have none.
std::vector<TapeNode*> NodesOf(absl::Span<const Value> values);

}  // namespace tracejit::ad

#endif  // AD_TAPE_SLICE_H_
