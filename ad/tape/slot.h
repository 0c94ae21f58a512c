// A variable of the user's program. Values are immutable, and assignment rebinds a slot.
//
// Once the user may hold a slot, its contents change only by Rebind and Write
// (ad/function/region.h), so that loops and branches see it.

#ifndef AD_TAPE_SLOT_H_
#define AD_TAPE_SLOT_H_

#include <atomic>
#include <cstdint>
#include <utility>

#include "ad/tape/value.h"
#include "ir/base/ref.h"

namespace tracejit::ad {

// Counts the regions that have begun, on all threads since slots cross them.
inline constinit std::atomic<uint64_t> region_clock = 0;

// A slot lives on the heap, under Ref. Like any object, it must not be rebound by one thread while
// another uses it.
class Slot : public RefCounted<Slot> {
 public:
  Slot(Value value, bool differentiable)
      : value(std::move(value)), differentiable(differentiable) {}
  virtual ~Slot() = default;

  Value value;
  bool differentiable;            // Whether its type tracks derivatives.
  uint64_t birth = region_clock;  // Tells a region's temporaries from the arrays outside it.
};

}  // namespace tracejit::ad

#endif  // AD_TAPE_SLOT_H_
