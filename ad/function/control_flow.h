// The recorder of a symbolic loop. One that is destroyed unfinished leaves every slot as it found
// it.

#ifndef AD_FUNCTION_CONTROL_FLOW_H_
#define AD_FUNCTION_CONTROL_FLOW_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "ad/function/loop_region.h"
#include "ad/tape/slot.h"
#include "ad/tape/value.h"
#include "ir/base/ref.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

// Records a loop from one call of its condition and one of its body.
class LoopRecorder {
 public:
  // Rebinds the slots of `state`, which are distinct, to symbolic values. A slot that the body only
  // gathers from, scatters to or leaves alone may have any width. `names` are for messages.
  LoopRecorder(BackendId backend, const std::vector<Ref<Slot>>& state,
               std::vector<std::string> names);
  LoopRecorder(const LoopRecorder&) = delete;
  LoopRecorder& operator=(const LoopRecorder&) = delete;

  // The first of its changes are those of the state, in order.
  LoopRegion& region() { return *region_; }
  // Whether the code so far has rebound or written a slot from before the loop.
  bool HasChanges();
  // Counts as rebound each captured slot that was assigned a version of some other slot's array.
  void CheckWrites();

  // Takes the condition, which must have no effects, and the state that the body returned. Gives
  // the final state. Slots that the body changed in place or wrote to get their final values too,
  // and the others their initial ones.
  //
  // Gives nothing, and undoes everything, if the loop is differentiable but cannot be replayed: its
  // state depends on atomics or on arrays that it writes, or it overwrites differentiable elements.
  // The caller must then run it in evaluated mode. Only an outermost loop does this.
  //
  // Under Flag::kDebug it may first call `on_check` with RaceCheck::FirstRace, which may throw.
  //
  // With `as_call` the loop becomes a function if it can, which equal loops then share.
  std::optional<std::vector<Value>> Finish(
      const Var& condition, absl::Span<const Value> next, bool as_call = false,
      const std::function<void(const Var&)>& on_check = nullptr);

  // After Finish has given nothing: the loop's lanes, and whether state `i` would have had as many.
  uint32_t width() const { return width_; }
  bool varies(size_t i) const { return varies_[i]; }

 private:
  Var FirstRace(absl::Span<const Value> initial);
  // Gives the slots their final values, and tells the region around.
  void Settle(absl::Span<const Value> results);

  std::vector<std::string> names_;
  std::vector<Value> initial_;
  Var entry_mask_;
  std::optional<LoopRegion> region_;
  uint32_t width_ = 1;
  std::vector<bool> varies_;
};

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_CONTROL_FLOW_H_
