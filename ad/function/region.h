// The one place that sees what the code in a loop, a branch or a function does to slots.
//
// A slot changes in two ways. Write gives it the next version of its array, which a scatter has
// made in the running lanes only, and which is therefore right for all lanes. Rebind gives it any
// other value, which is right only for the running lanes, so the statement must merge it with the
// old one or carry it as state. A Region logs both for the slots that are older than it, and hands
// the outcome to the region around it by the same two calls.
//
// Which value was made from which by writes is noted as it happens. The graph cannot tell later:
// evaluation drops operands, and a scatter that folds away leaves nothing but a node on the tape.
//
// Regions end in reverse order, on their own thread.

#ifndef AD_FUNCTION_REGION_H_
#define AD_FUNCTION_REGION_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "ad/tape/slot.h"
#include "ad/tape/value.h"
#include "ir/base/ref.h"
#include "ir/registry/scope.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

class LoopRegion;

void Rebind(Slot& slot, Value value);
void Write(Slot& slot, Value version);

// `value` from before the copies by which it entered the thread's open branches.
Value Unentered(const Value& value);

// Tells values apart, but not a value from its entering copies. It keeps nothing alive.
using ValueId = std::pair<uint64_t, uint64_t>;
ValueId IdOf(const Value& value);

// Tells the innermost region that writes alone lead from `source` to `version`.
void NoteVersion(const Value& version, ValueId source);

// By itself a Region only logs: it has no mask and no scope.
class Region {
 public:
  struct Change {
    Ref<Slot> slot;
    Value before;
    Value written;  // The newest value that writes alone have reached; at first `before`.
    bool is_written = false;
    bool is_rebound = false;  // The slot now holds something other than `written`.
  };

  // A slot that holds others, such as a tensor, and a copy of how it held them before.
  struct Layout {
    Ref<Slot> slot;
    Ref<Slot> before;
    void (*restore)(Slot& slot, const Slot& before);
  };

  // A region that only holds others, for a statement that may run for long, needs no lineage.
  enum class Lineage : uint8_t { kKept, kDropped };

  explicit Region(Lineage lineage = Lineage::kKept);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  // Unless it was committed, every older slot gets back what it held.
  ~Region() { Undo(); }

  static Region* Current() { return trace_state.region; }

  bool IsOlder(const Slot& slot) const { return slot.birth < birth_; }
  // Makes a new slot count as made just before this region.
  void Predate(Slot& slot) const { slot.birth = birth_ - 1; }

  // In the order of each slot's first change.
  absl::Span<Change> changes() { return absl::MakeSpan(changes_); }
  const Change* Find(const Slot& slot) const;
  // The entry of an older slot, which is made if need be.
  Change& Track(Slot& slot);
  // Takes back the rebinding of a slot. What was written to it before that stays.
  static void Revert(Change& change);

  absl::Span<const Layout> layouts() const { return layouts_; }
  // Only the first for each slot counts.
  void AddLayout(Layout layout);

  // Appends to `arrays` each array that the code addresses by index, in inner regions too.
  void WatchReads(std::vector<Var>* arrays) { reads_ = arrays; }
  void NoteRead(const Var& array) const {
    if (reads_ != nullptr) reads_->push_back(array);
  }

  // The oldest value from which this region's writes lead to `value`, which may be `value` itself.
  ValueId SourceOf(const Value& value) const;
  // Whether they lead from `before` to `now`, or the two are the same.
  bool Leads(const Value& before, const Value& now) const;

  // `value` without the copy by which it entered this region, if it is one.
  Value Leave(const Value& value) const;

  // The innermost symbolic loop that this region is, or lies in.
  LoopRegion* loop() const { return loop_; }

  // Each of these ends the region. After Close the slots stay as they are, until one of the others.
  void Close();
  void Commit();
  void Undo();

 protected:
  LoopRegion* loop_;
  std::optional<ScopedContext> context_;
  absl::flat_hash_map<uint64_t, Var> entered_;  // From the id of a copy to its original.

 private:
  friend void Rebind(Slot& slot, Value value);
  friend void Write(Slot& slot, Value version);
  friend Value Unentered(const Value& value);
  friend void NoteVersion(const Value& version, ValueId source);

  void NoteWrite(Slot& slot, const Value& version);

  Region* outer_;
  uint64_t birth_;
  Lineage lineage_;
  bool is_open_ = true;
  std::vector<Var>* reads_;
  std::vector<Change> changes_;
  absl::flat_hash_map<const Slot*, size_t> positions_;
  std::vector<Layout> layouts_;
  absl::flat_hash_map<ValueId, ValueId> sources_;  // From a version to the one before.
};

// Runs code for some of the lanes: one arm of a branch, or one iteration of an evaluated loop.
// Gathers and effects obey the mask, and backward traversals are isolated by the caller.
class MaskedRegion : public Region {
 public:
  enum class Kind : uint8_t {
    kSymbolic,   // Values that depend on it cannot be evaluated, or used after it.
    kEvaluated,  // They can.
    kReplace,    // The same, and `condition` replaces the thread's mask: for compressed lanes.
  };

  MaskedRegion(const Var& condition, Kind kind);

  // The region's lanes, as a value from outside it.
  const Var& mask() const { return mask_; }

  // Makes the contents of an older slot a value of the region, which is no change.
  void Enter(Slot& argument);

  // Once it has ended: `result` in the region's lanes, and `otherwise` in the rest. Work that only
  // `result` needs is skipped for packets without such a lane.
  Value Merge(const Value& result, const Value& otherwise) const;

 private:
  Var mask_;
  Ref<Scope> scope_;  // Null if it is evaluated.
};

// Whether `value` belongs to no region that has ended. CheckUsable throws if it does.
bool IsUsable(const Value& value);
void CheckUsable(const Value& value);

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_REGION_H_
