// Recorders of symbolic loops and branches. They end in reverse order, on their own thread, and one
// that is destroyed unfinished leaves every slot as it found it.

#ifndef AD_FUNCTION_CONTROL_FLOW_H_
#define AD_FUNCTION_CONTROL_FLOW_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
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
  LoopRecorder(BackendId backend, std::vector<Ref<Slot>> state, std::vector<std::string> names);
  LoopRecorder(const LoopRecorder&) = delete;
  LoopRecorder& operator=(const LoopRecorder&) = delete;
  ~LoopRecorder();

  // Takes the condition, which must have no effects, and the state that the body returned. Gives
  // the final state. Slots that the body changed in place or wrote to get their final values too,
  // and the others their initial ones.
  //
  // Gives nothing, and undoes everything, if the loop is differentiable but cannot be replayed: its
  // state depends on atomics or on arrays that it writes, or it overwrites differentiable elements.
  // The caller must then run it in evaluated mode. Only an outermost loop does this.
  std::optional<std::vector<Value>> Finish(const Var& condition, absl::Span<const Value> next);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// Runs code for some of the lanes: one arm of a branch, or one iteration of an evaluated loop.
// Gathers and effects obey the mask, and backward traversals are isolated by the caller.
class MaskedRegion {
 public:
  enum class Kind : uint8_t {
    kSymbolic,   // Values that depend on it cannot be evaluated, or used after it.
    kEvaluated,  // They can.
    kReplace,    // The same, and `condition` replaces the thread's mask: for compressed lanes.
  };

  MaskedRegion(const Var& condition, Kind kind);
  MaskedRegion(const MaskedRegion&) = delete;
  MaskedRegion& operator=(const MaskedRegion&) = delete;
  ~MaskedRegion();

  // `argument` as a value of the region.
  Value Enter(const Value& argument) const;
  // Whether `now` is `before`, apart from Enter and from scatters or local writes. These are masked
  // already, so such a value needs no Merge: Leave it instead.
  static bool OnlyWritten(const Value& now, const Value& before);
  static Value Leave(const Value& value);

  // Ends the region. Throws if one of `results` escaped from another.
  void Finish(absl::Span<const Value> results);
  // After Finish: `result` in the region's lanes, and `otherwise` in the rest. Work that only
  // `result` needs is skipped for packets without such a lane.
  Value Merge(const Value& result, const Value& otherwise) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// The number of scatters, atomics and local writes that this thread has traced, by which a caller
// can tell whether a loop's condition has effects.
uint64_t WriteCount();

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_CONTROL_FLOW_H_
