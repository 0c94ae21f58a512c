// A snapshot of part of the tape, so that a sweep needs no lock, and sweeps can nest and overlap.

#ifndef AD_TAPE_SLICE_H_
#define AD_TAPE_SLICE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <forward_list>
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
  bool has_sources() const {
    return std::ranges::any_of(sources, [](EntryId id) { return id != kNoEntry; });
  }
  bool has_source_in(const std::vector<bool>& set) const {
    return std::ranges::any_of(sources, [&](EntryId id) { return id != kNoEntry && set[id]; });
  }

  Edge self;
  // Without operands at a boundary. It may be changed only in a slice that copies.
  Operation* operation = nullptr;
  // For each operand, the entry that derivatives flow from or to.
  absl::InlinedVector<EntryId, 3> sources;
  Operation::Kind kind = Operation::Kind::kLeaf;  // Of `operation`.
  bool is_tentative = false;                      // Of the node.
  bool is_lent = false;
  bool is_boundary = false;
  bool has_gradient = false;  // One was stored when the copy was made.
};

// Entries are in the order of their nodes' ids.
class Slice {
 public:
  // How it holds the operations. Borrowing is faster, but is only for the time of one sweep: the
  // cycle collector would not find what such a slice keeps alive.
  enum class Holding : uint8_t { kCopy, kBorrow };

  // Takes `ends` with all that precedes them as far as the boundaries, and `starts` with all that
  // follows them outside of the bodies of loops and scans that have ended. Null nodes are ignored.
  // `is_boundary` runs under the tape's lock.
  Slice(absl::Span<TapeNode* const> ends, absl::Span<TapeNode* const> starts,
        absl::FunctionRef<bool(const TapeNode&)> is_boundary, Holding holding = Holding::kCopy);
  Slice(Slice&& other) = default;
  ~Slice();

  size_t size() const { return entries_.size(); }
  Entry& operator[](EntryId id) { return entries_[id]; }
  const Entry& operator[](EntryId id) const { return entries_[id]; }
  EntryId Find(const TapeNode* node) const;

  // Lets go of the operation of an entry that is done with.
  void EndLoan(EntryId id);

  // Extend a set of entries by all that follows it, or by all that precedes it.
  void SpreadForward(std::vector<bool>& set) const;
  void SpreadBackward(std::vector<bool>& set) const;

 private:
  Slice() = default;

  std::vector<Entry> entries_;
  std::forward_list<Operation> copies_;
};

// The tape nodes of `values`, with nulls for those that have none.
std::vector<TapeNode*> NodesOf(absl::Span<const Value> values);

}  // namespace tracejit::ad

#endif  // AD_TAPE_SLICE_H_
