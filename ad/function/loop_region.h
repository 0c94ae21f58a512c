// The symbolic loops that a thread is recording, and the outside arrays that they carry.
//
// An array that a loop writes is part of its state, even if the body reaches it through a closure.
// Since a read may come before the first write, every array that the body addresses gets a
// parameter. Those that stay the same cost nothing.

#ifndef AD_FUNCTION_LOOP_REGION_H_
#define AD_FUNCTION_LOOP_REGION_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ad/function/body.h"
#include "ad/function/race_check.h"
#include "ad/function/region.h"
#include "ad/tape/slot.h"
#include "ad/tape/tape.h"
#include "ad/tape/value.h"
#include "ir/base/ref.h"
#include "ir/registry/scope.h"

namespace tracejit::ad {

// The array in `slot` as the thread's loop sees it, for a gather or a scatter.
Value Read(Slot& slot);

class LoopRegion : public Region {
 public:
  struct Carried {
    Ref<Slot> slot;
    Value before;   // What the slot held.
    Value initial;  // The same, as the code around the loop sees it.
    Value parameter;
  };

  // What traversals from inside the loops have summed for a node outside all of them. It goes on
  // from there when the outermost loop ends.
  struct DeferredGradient {
    Edge node;
    Ref<Slot> sum;
  };

  explicit LoopRegion(BackendId backend);

  // The loop whose body the thread is in. Null outside, and while a body is being differentiated.
  static LoopRegion* Current();

  LoopRegion* outer() const { return outer_; }
  TapedBody& body() { return body_; }
  const std::vector<Carried>& carried() const { return carried_; }
  bool Carries(const Slot& slot) const { return carried_at_.contains(&slot); }
  // The version that the body's writes have made of one of them, or else its parameter.
  Value Latest(const Carried& array) const;

  // A new parameter of the body, for state that starts as `initial`.
  Value AddState(const Value& initial, bool differentiable);

  // Gives a slot to scatter into: number `index` of those for `node`. `flags` are the traversal's.
  Ref<Slot> DeferGradient(TapeNode& node, size_t index, uint32_t flags);
  // Only the outermost loop has any.
  const std::vector<DeferredGradient>& deferred() const { return deferred_; }
  uint32_t deferred_flags() const { return deferred_flags_; }

  // What the loop's driver leaves for the code inside: the condition before the first iteration,
  // and the captured slots that it has made state.
  Var entry;
  std::vector<Ref<Slot>> captured;

  RaceCheck races;  // Only the outermost loop uses it.

 private:
  friend Value Read(Slot& slot);

  LoopRegion& Outermost();
  bool Owns(const Value& value) const;
  static Value ReadIn(LoopRegion* region, Slot& slot);

  LoopRegion* outer_;
  TapedBody body_;
  std::vector<Carried> carried_;
  absl::flat_hash_map<const Slot*, size_t> carried_at_;
  std::vector<DeferredGradient> deferred_;
  uint32_t deferred_flags_ = 0;
};

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_LOOP_REGION_H_
